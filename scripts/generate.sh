#!/usr/bin/env bash
# generate.sh [--check]: regenerates the committed files that are derived from the protos. With
# --check, fails if any changed. The Java and Node builds generate their own stubs.
set -euo pipefail
source scripts/install.sh

compute_checksums() {
  find proto/openapi.json client/service_config.json client/go client/python/src \
    -name __pycache__ -prune -o -type f -exec sha256sum {} + | sort --key=2
}

has_command go || die "generating the Go stubs requires Go on PATH."
use_buf
old_checksums=$(compute_checksums)

buf build --path proto/minrisk --output -#format=json |
  python scripts/service_config.py >client/service_config.json
cp client/service_config.json client/go # Go embeds only files inside the module.
(cd client/go && rm -rf minriskv1 && GOFLAGS="${GOFLAGS:-} -trimpath" buf generate)
client/python/generate.sh
python scripts/openapi.py >proto/openapi.json

if [[ ${1:-} == --check ]] && ! diff <(echo "$old_checksums") <(compute_checksums); then
  die "these generated files were out of date and have been regenerated. Commit them."
fi
