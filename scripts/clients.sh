#!/usr/bin/env bash
# Lints the Go, Java and Node clients, runs their unit tests, and packages them in build/clients.
set -euo pipefail
source scripts/install.sh

readonly OUTPUT_DIRECTORY=$PWD/build/clients
# The same flag as in tests/clients/install.py, so that both use the same build cache entries.
export GOFLAGS="${GOFLAGS:-} -trimpath"

build_go_client() {
  local module version=v0.1.0
  module=$(go list -m)
  gofmt -d . ../../tests/clients/go
  go mod tidy -diff
  go vet ./...
  go test .

  # Package the Go module as a directory that GOPROXY can point to.
  local versions=$OUTPUT_DIRECTORY/go/$module/@v
  mkdir -p "$versions"
  echo "$version" >"$versions/list"
  echo "{\"Version\": \"$version\"}" >"$versions/$version.info"
  cp go.mod "$versions/$version.mod"
  find . -type f -printf '%P\n' | python -c '
import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as archive:
    for name in sys.stdin.read().splitlines():
        archive.write(name, f"{sys.argv[2]}/{name}")' "$versions/$version.zip" "$module@$version"
}

build_java_client() {
  rm -rf target
  mvn --batch-mode --quiet package
  cp target/*.jar "$OUTPUT_DIRECTORY"
}

build_node_client() {
  npm ci --ignore-scripts
  npm pack --silent --pack-destination "$OUTPUT_DIRECTORY"
  npm run --silent lint
  npm test --silent
}

rm -rf "$OUTPUT_DIRECTORY"
mkdir -p "$OUTPUT_DIRECTORY"
for language in go java node; do
  echo "== $language"
  (cd "client/$language" && "build_${language}_client")
done
