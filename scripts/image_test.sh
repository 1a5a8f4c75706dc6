#!/usr/bin/env bash
# image_test.sh first_run|restart: runs inside the image, as its user and with its environment.
set -euo pipefail
trap 'echo "The image failed its test at: $BASH_COMMAND" >&2' ERR
source scripts/server.sh

readonly FIRST_DECISIONS=/var/lib/minrisk/first-decisions.csv
decide_applicants() { minrisk decide credit examples/applicants.csv --policy lending; }

((EUID != 0))
[[ ! -v MINRISK_INSECURE ]]
mountpoint --quiet /var/lib/minrisk

# shellcheck disable=SC2119  # The image's environment sets the registry.
start_server
print_and_run minrisk health
MINRISK_METRICS_LISTEN=$(sed -nE 's/.*"metrics_address":"([^"]+)".*/\1/p' "$temp_dir/server.log") \
  print_and_run minrisk-ready
if [[ $1 == first_run ]]; then
  store_examples
  decide_applicants | tee "$FIRST_DECISIONS"
  grep --quiet ',approve,' "$FIRST_DECISIONS"
  check_public_data
  [[ -s /var/lib/minrisk/minrisk.db ]]
else
  decide_applicants | cmp - "$FIRST_DECISIONS"
fi
# SIGTERM must terminate the server with status 0.
stop_server
