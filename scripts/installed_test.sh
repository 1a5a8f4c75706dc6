#!/usr/bin/env bash
# installed_test.sh [EXAMPLES]: trains and decides with the minrisk binaries on PATH. EXAMPLES is a
# build directory of examples/cpp, whose programs must then agree with the CLI.
set -euo pipefail
trap 'echo "The installed minrisk failed its test at: $BASH_COMMAND" >&2' ERR
source scripts/server.sh

minrisk --version
minrisk-server --version
start_server --registry "sqlite:$temp_dir/minrisk.db"
store_examples
minrisk decide credit examples/applicants.csv --policy lending >"$temp_dir/decisions.csv"
grep --quiet --word-regexp approve "$temp_dir/decisions.csv"
check_public_data
if (($#)); then
  minrisk model export credit >"$temp_dir/credit.json"
  server_decision=$("$1/decide")
  [[ $server_decision == 'approve 0.0'* ]]
  [[ $server_decision == "$("$1/score_in_process" "$temp_dir/credit.json" examples/policy.json)" ]]
fi
stop_server
