#!/usr/bin/env bash
# The image's health check: succeeds if the server in this container is ready. It queries the
# metrics port, which requires no certificate or token and is open for every value of --work.
set -euo pipefail

exec 3<>"/dev/tcp/127.0.0.1/${MINRISK_METRICS_LISTEN##*:}"
printf 'GET /readyz HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n' >&3
read -r _ status _ <&3
[[ $status == 200 ]]
