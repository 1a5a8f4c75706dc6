#!/usr/bin/env bash
# Trains on the example table and decides the example applicants, on a temporary server.
set -euo pipefail
source scripts/server.sh

start_server --registry "sqlite:$temp_dir/minrisk.db"
printf '\nminrisk-server is listening on %s, with a temporary registry.\n' "$MINRISK_SERVER"
store_examples
print_and_run cat examples/applicants.csv
print_and_run minrisk decide credit examples/applicants.csv --policy lending
stop_server
printf '\nThe server has stopped. To run one yourself: build/release/bin/minrisk-server\n'
