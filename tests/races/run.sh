#!/usr/bin/env bash
# Runs end-to-end tests against the server in build/races. A TSan report aborts it and fails the
# test.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

export MINRISK_BIN=$PWD/build/races/bin
export TSAN_OPTIONS="halt_on_error=1 suppressions=$PWD/tests/races/suppressions.txt ${TSAN_OPTIONS:-}"

# On one core TBB starts no worker threads, whose synchronization is invisible to ThreadSanitizer.
# It detects races from happens-before order, not from timing.
core=$(python -c 'import os; print(max(os.sched_getaffinity(0)))')
exec taskset --cpu-list "$core" python -m pytest "${@:-tests/e2e/test_races.py}"
