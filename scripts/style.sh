#!/usr/bin/env bash
# style.sh lint|tidy|format FILE...: runs each language's tools on its files.
set -euo pipefail
source scripts/install.sh

readonly CPP='\.(cc|h)$' PYTHON='\.py$' PROTO='\.proto$' BASH_SCRIPT='\.sh$|^dev$|^\.ci/run$'
readonly MODE=$1 FILES=("${@:2}")
failed=()

# Prints the existing FILES that match the regex $1. git lists deleted files until they are staged.
list_matching_files() {
  local file
  for file in "${FILES[@]}"; do
    if [[ $file =~ $1 && -f $file ]]; then echo "$file"; fi
  done
}

# run_on_files PATTERN COMMAND...: runs COMMAND on any matching files, and records a failure.
run_on_files() {
  local paths
  mapfile -t paths < <(list_matching_files "$1")
  ((${#paths[@]})) || return 0
  echo "== ${*:2}"
  "${@:2}" "${paths[@]}" || failed+=("$2")
}

# run_clang_tidy BUILD_DIRECTORY FILE...: checks each translation unit of that build which contains
# one of the files. A header is checked through the sources that include it.
run_clang_tidy() {
  scripts/list_translation_units.py "$@" |
    xargs --delimiter='\n' --no-run-if-empty --max-args=1 --max-procs="$(nproc)" \
      clang-tidy-22 -p "$1" --quiet --extra-arg=-Qunused-arguments \
      --extra-arg="--gcc-install-dir=$(get_gcc_install_directory)"
}

# Modules import each other, so types are checked for the whole project at once; likewise protos.
check_python_types() { mypy; }
lint_protos() { buf lint && buf format --diff --exit-code; }
check_proto_compatibility() { buf breaking --against proto/baseline.binpb; }
format_protos() { buf format --write; }

use_venv lint scripts/lint-requirements.txt
[[ -z $(list_matching_files "$PROTO") ]] || use_buf

if [[ $MODE == format ]]; then
  run_on_files "$CPP" clang-format-22 -i
  run_on_files "$PYTHON" ruff check --quiet --select I --fix
  run_on_files "$PYTHON" ruff format
  run_on_files "$PROTO" format_protos
elif [[ $MODE == tidy ]]; then
  run_on_files '\.cc$' run_clang_tidy build/tidy
else
  run_on_files "$CPP" clang-format-22 --dry-run --Werror
  run_on_files "$PYTHON" ruff format --diff
  run_on_files "$PYTHON" ruff check
  run_on_files "$PYTHON" check_python_types
  run_on_files "$PROTO" lint_protos
  run_on_files "$PROTO" check_proto_compatibility
  run_on_files "$BASH_SCRIPT" shellcheck --external-sources
  run_on_files '\.cc$' run_clang_tidy build/release
fi

((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
