#!/usr/bin/env bash
# fuzz.sh [SECONDS] [TARGET...]: fuzzes the targets in parallel, one per core. Each target's corpus,
# log and failing inputs are written to build/fuzz/runs/TARGET.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export FUZZER=build/fuzz/bin/fuzzer FUZZ_SECONDS=600
export ASAN_OPTIONS=handle_abort=1 UBSAN_OPTIONS=print_stacktrace=1

run_fuzz_target() {
  local directory=build/fuzz/runs/$1 TIMEFORMAT='%U' cpu_seconds
  mkdir -p "$directory/corpus"
  if cpu_seconds=$({ time "$FUZZER" --target="$1" -max_total_time="$FUZZ_SECONDS" -timeout=20 \
    -max_len=65536 -len_control=0 -malloc_limit_mb=512 -artifact_prefix="$directory/" \
    "$directory/corpus" &>"$directory/log"; } 2>&1); then
    awk -v target="$1" -v cpu="$cpu_seconds" '$2 == "DONE" {
      printf "%s: clean after %d inputs, %d edges, %d s of CPU\n", target, substr($1, 2), $4, cpu
    }' "$directory/log"
  else
    tail --lines=60 "$directory/log" >&2
    echo "$1: FAILED. To print and reproduce an input: $FUZZER --target=$1 FILE" >&2
    return 1
  fi
}
export -f run_fuzz_target

if [[ ${1:-} =~ ^[1-9][0-9]*$ ]]; then
  FUZZ_SECONDS=$1
  shift
fi
# shellcheck disable=SC2016 # The inner shell expands $0.
if (($#)); then printf '%s\n' "$@"; else "$FUZZER"; fi |
  xargs --max-args=1 --max-procs="$(nproc)" bash -c 'run_fuzz_target "$0"'
