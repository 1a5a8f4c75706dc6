#!/usr/bin/env bash
# A temporary PostgreSQL for tests, listening only on a Unix socket in DIRECTORY. Its superuser is
# "minrisk"; any other role needs its password.
#
#   postgres.sh start DIRECTORY   creates the cluster if it is new, and waits until it is ready
#   postgres.sh stop DIRECTORY    stops it without a clean shutdown
set -euo pipefail

readonly subcommand=$1 directory=$2
PATH=$(pg_config --bindir):$PATH
cd "$directory"

# PostgreSQL cannot run as root.
as_owner=()
if ((EUID == 0)); then
  chown nobody .
  as_owner=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
fi

if [[ $subcommand == stop ]]; then
  exec "${as_owner[@]}" pg_ctl stop --pgdata data --mode immediate --silent
fi
if [[ ! -d data ]]; then
  # A linguistic collation, as most databases have, exposes queries that rely on byte order.
  "${as_owner[@]}" initdb --pgdata data --username minrisk --no-sync --auth trust \
    --encoding UTF8 --locale C --locale-provider icu --icu-locale en >/dev/null
  printf 'local all %s\n' 'minrisk trust' 'all scram-sha-256' >data/pg_hba.conf
  echo 'fsync = off' >>data/postgresql.conf # No test simulates a power failure.
fi
exec "${as_owner[@]}" pg_ctl start --pgdata data --log log --silent \
  --options "-c listen_addresses= -c unix_socket_directories=$directory"
