#include "server/store/postgres_erasure.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "server/base/limits.h"
#include "server/observability/log.h"

namespace minrisk::server {
namespace {

// Each BLOB column of these is a payload. A migration locks them in this order. `versions` is first
// because a logged decision reads it before it writes `decisions`: the reverse order deadlocks.
constexpr auto kPayloadTables =
    std::to_array<absl::string_view>({"versions", "chunks", "decisions", "drift_counts",
                                      "pending_drift_counts", "jobs", "requests"});
constexpr absl::string_view kStatisticsTable = "pg_statistic";

// A rewrite blocks every query of its table. These limit its duration and its duty cycle.
constexpr int64_t kMaxRewriteBytes = 64 * kMebibyte;
constexpr absl::string_view kRewriteTimeout = "2s";
constexpr absl::string_view kExclusiveLockTimeout = "250ms";
constexpr int64_t kDelayPerRewriteDuration = 1000;
constexpr absl::Duration kRewriteRetryDelay = absl::Minutes(10);

constexpr int64_t kNoXid = std::numeric_limits<int64_t>::max();

// Returns the BLOB columns of `table`: the name, and 1 if statistics are enabled.
std::vector<ResultRow> ListPayloadColumns(Transaction& transaction, absl::string_view table) {
  return transaction.ExecuteStatement(
      "SELECT CAST(attname AS TEXT), CAST(attstattarget IS DISTINCT FROM 0 AS INTEGER)"
      " FROM pg_attribute WHERE attrelid = CAST($1 AS regclass)"
      " AND atttypid = CAST('bytea' AS regtype)",
      {table});
}

// Returns the xid before which deleted rows are invisible to all snapshots. A rewrite keeps others.
int64_t ReadXidHorizon(Transaction& session) {
  return *session.QueryInteger(
      "SELECT CAST(CAST(pg_snapshot_xmax(pg_current_snapshot()) AS TEXT) AS BIGINT) - MAX(lag) FROM"
      " (SELECT age(backend_xmin) AS lag FROM pg_stat_activity"
      "  WHERE datname = current_database() OR datname IS NULL"
      "  UNION ALL SELECT GREATEST(age(xmin), age(catalog_xmin)) FROM pg_replication_slots"
      "  UNION ALL SELECT 0) AS lags",
      {});
}

// A rewrite reads the table's whole heap, but only the live values that are stored out of line.
bool IsSmallEnoughToRewrite(Transaction& session, const std::string& table) {
  if (*session.QueryInteger("SELECT pg_relation_size(CAST($1 AS regclass))", {table}) >
      kMaxRewriteBytes) {
    return false;
  }
  std::string row_size = "0";
  for (const ResultRow& column : ListPayloadColumns(session, table)) {
    absl::StrAppend(&row_size, " + pg_column_size(", column.text(0), ")");
  }
  return row_size == "0" ||
         *session.QueryInteger(absl::StrCat("SELECT COALESCE(SUM(", row_size, "), 0) FROM ", table),
                               {}) <= kMaxRewriteBytes;
}

// Claims a table whose rewrite is due, by postponing it for the other replicas.
std::optional<std::string> ClaimRewrite(DatabaseConnection& connection, int64_t horizon) {
  connection.BeginTransaction(AccessMode::kAppend);
  const absl::Time now = connection.GetCurrentTime();
  const std::vector<ResultRow> claimed = connection.ExecuteStatement(
      "UPDATE table_rewrites SET not_before = $3 WHERE name = (SELECT name FROM table_rewrites"
      " WHERE first_xid < $1 AND not_before <= $2 ORDER BY not_before LIMIT 1"
      " FOR UPDATE SKIP LOCKED) RETURNING name",
      {horizon, absl::ToUnixSeconds(now), absl::ToUnixSeconds(now + kRewriteRetryDelay)});
  connection.CommitTransaction();
  if (claimed.empty()) return std::nullopt;
  const std::string& table = claimed.front().text(0);
  // The name becomes part of a statement.
  if (table != kStatisticsTable && !std::ranges::contains(kPayloadTables, absl::string_view(table)))
    return std::nullopt;
  return table;
}

void RewriteTable(Transaction& session, const std::string& table, int64_t horizon) {
  session.ExecuteStatement(
      "SELECT set_config('statement_timeout', $1, false), set_config('lock_timeout', $2, false)",
      {kRewriteTimeout, kExclusiveLockTimeout});
  if (!IsSmallEnoughToRewrite(session, table)) {
    LogInfo("table_too_large_to_rewrite", {{"table", table}});
    return;
  }
  const absl::Time start = session.GetCurrentTime();
  session.ExecuteStatement("VACUUM FULL " + table, {});
  const absl::Duration duration = session.GetCurrentTime() - start;
  session.ExecuteStatement(
      "UPDATE table_rewrites SET first_xid = CASE WHEN last_xid < $2 THEN $3 ELSE $2 END,"
      " not_before = $4 WHERE name = $1",
      {table, horizon, kNoXid, absl::ToUnixSeconds(start + kDelayPerRewriteDuration * duration)});
  LogInfo("table_rewritten",
          {{"table", table}, {"milliseconds", absl::ToInt64Milliseconds(duration)}});
}

}  // namespace

std::optional<absl::string_view> FindWrittenPayloadTable(absl::string_view sql) {
  if (!absl::ConsumePrefix(&sql, "INSERT INTO ") && !absl::ConsumePrefix(&sql, "UPDATE ") &&
      !absl::ConsumePrefix(&sql, "DELETE FROM ")) {
    return std::nullopt;
  }
  const auto* table = std::ranges::find(kPayloadTables, sql.substr(0, sql.find(' ')));
  return table == kPayloadTables.end() ? std::nullopt : std::optional(*table);
}

void LimitLockWait(Transaction& transaction) {
  transaction.ExecuteStatement("SELECT set_config('lock_timeout', $1, true)",
                               {kExclusiveLockTimeout});
}

void DisablePayloadStatistics(Transaction& transaction) {
  // This lock blocks no query, and waiting for it cancels an autovacuum.
  transaction.ExecuteStatement("SELECT set_config('lock_timeout', '0', true)", {});
  std::vector<std::string> deletions;
  for (const absl::string_view table : kPayloadTables) {
    for (const ResultRow& column : ListPayloadColumns(transaction, table)) {
      if (column.integer(1) == 0) continue;
      const std::string alter = absl::StrCat("ALTER TABLE ", table, " ALTER ", column.text(0));
      transaction.ExecuteStatement(alter + " SET STATISTICS 0", {});
      // Only a superuser can delete from pg_statistic. ALTER TYPE does too, and rewrites no row.
      deletions.push_back(alter + " TYPE BYTEA");
    }
  }
  if (deletions.empty()) return;
  // A new registry, which has never stored a file, has nothing to remove.
  if (transaction.QueryInteger(
          "SELECT pg_relation_size('files') + (SELECT COUNT(*) FROM sequences)", {}) == 0)
    return;
  LimitLockWait(transaction);
  for (const std::string& statement : deletions) transaction.ExecuteStatement(statement, {});
  // Deletions under schema version 1 scheduled no rewrite.
  for (const absl::string_view table : kPayloadTables) ScheduleRewrite(transaction, table);
  ScheduleRewrite(transaction, kStatisticsTable);
}

void ScheduleRewrite(Transaction& transaction, absl::string_view table) {
  transaction.ExecuteStatement(
      "INSERT INTO table_rewrites SELECT $1, id, id, 0"
      " FROM CAST(CAST(pg_current_xact_id() AS TEXT) AS BIGINT) AS id"
      " ON CONFLICT (name) DO UPDATE SET last_xid = excluded.last_xid,"
      " first_xid = LEAST(table_rewrites.first_xid, excluded.first_xid)",
      {table});
}

void RewriteScheduledTable(DatabaseConnection& connection) {
  if (!connection.QueryInteger("SELECT 1 FROM table_rewrites WHERE first_xid < $1"
                               " AND not_before <= extract(epoch FROM clock_timestamp())",
                               {kNoXid})) {
    return;
  }
  const int64_t horizon = ReadXidHorizon(connection);
  const std::optional<std::string> table = ClaimRewrite(connection, horizon);
  if (!table) return;
  try {
    RewriteTable(connection, *table, horizon);
  } catch (const StorageFailure& failure) {
    LogInfo("table_rewrite_postponed", {{"table", *table}, {"error", failure.what()}});
  }
}

}  // namespace minrisk::server
