# shellcheck shell=bash
# A temporary server for scripts, stopped by an EXIT trap. minrisk-server must be on PATH.

temp_dir=$(mktemp -d)
server_pid=
trap 'stop_server || true; rm -rf "$temp_dir"' EXIT

# start_server [FLAG...]: listens on a free loopback port, and points MINRISK_SERVER at it.
start_server() {
  local log=$temp_dir/server.log
  : >"$log"
  minrisk-server --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0 "$@" 2>>"$log" &
  server_pid=$!
  for _ in {1..300}; do
    MINRISK_SERVER=$(sed -nE '/"event": ?"listening"/ s/.*"address": ?"([^"]+)".*/\1/p' "$log")
    export MINRISK_SERVER
    [[ -z $MINRISK_SERVER ]] || return 0
    kill -0 "$server_pid" 2>/dev/null || break
    sleep 0.1
  done
  echo "The server did not start:" >&2
  cat "$log" >&2
  return 1
}

# Sends SIGTERM, and returns the server's exit status.
stop_server() {
  local pid=$server_pid
  server_pid=
  [[ -z $pid ]] || { kill "$pid" 2>/dev/null && wait "$pid"; }
}

# Prints the arguments as a command line, then runs it.
print_and_run() {
  printf '\n$ %s\n' "$*"
  "$@"
}

# Trains on public data and decides its rows with the policy `lending`. The rejected applicants must
# have defaulted at least five times as often as the approved ones.
check_public_data() {
  local table=../shared/data/hmeq.csv
  if [[ ! -f $table ]]; then
    echo "Skipped training on public data: $table does not exist."
    return
  fi
  print_and_run minrisk train hmeq "$table" --label outcome
  minrisk decide hmeq "$table" --policy lending --keep outcome >"$temp_dir/hmeq.csv"
  (($(wc --lines <"$temp_dir/hmeq.csv") == $(wc --lines <"$table")))
  awk -F, '
    NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i; next }
    { action = $column["action"]; count[action]++; bad[action] += $column["outcome"] == "bad" }
    END {
      for (action in count) printf "%s: %d rows, %d bad\n", action, count[action], bad[action]
      exit !(count["approve"] && count["reject"] &&
        bad["reject"] / count["reject"] > 5 * bad["approve"] / count["approve"])
    }' "$temp_dir/hmeq.csv"
}

# Stores the model `credit` and the policy `lending`, from examples/.
store_examples() {
  print_and_run minrisk train credit examples/credit.csv --label outcome --audit sex
  print_and_run minrisk policy put lending examples/policy.json
}
