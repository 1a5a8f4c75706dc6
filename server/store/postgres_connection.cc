#include "server/store/postgres_connection.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <mutex>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "libpq-fe.h"
#include "openssl/ssl.h"
#include "server/store/postgres_erasure.h"
#include "server/store/postgres_staging.h"
#include "server/store/postgres_values.h"

namespace minrisk::server {
namespace {

constexpr int64_t kWriterLockId = 0x6d696e7269736b;  // "minrisk"

// Longer than statement_timeout, so it only detects an unresponsive or unreachable server.
constexpr std::chrono::milliseconds kResponseTimeout = kStorageTimeout + std::chrono::seconds(1);

using PgResultPtr = std::unique_ptr<PGresult, decltype(&PQclear)>;

StorageFailure MakeUnavailableFailure(std::string cause) {
  absl::StrReplaceAll({{"\n", " "}, {"\t", " "}}, &cause);
  absl::RemoveExtraAsciiWhitespace(&cause);
  if (cause.ends_with('.') || cause.ends_with('?')) cause.pop_back();
  return {absl::StatusCode::kUnavailable, cause};
}

// Omits the error's details, which may quote a row.
StorageFailure MakeStorageFailure(const PGresult& result) {
  const char* state = PQresultErrorField(&result, PG_DIAG_SQLSTATE);
  if (state == nullptr) return MakeUnavailableFailure(PQresultErrorMessage(&result));
  StorageFailure failure =
      MakeUnavailableFailure(PQresultErrorField(&result, PG_DIAG_MESSAGE_PRIMARY));
  const absl::string_view code = state;
  if (code == "53100") failure.code = absl::StatusCode::kResourceExhausted;            // disk_full
  if (code == "XX001" || code == "XX002") failure.code = absl::StatusCode::kDataLoss;  // corrupted
  if (code == "55P03") failure.code = absl::StatusCode::kAborted;  // lock_not_available
  return failure;
}

std::string TranslateToPostgres(const std::string& sql) {
  if (!absl::StrContains(sql, "CREATE TABLE") && !absl::StrContains(sql, "ADD COLUMN")) return sql;
  return absl::StrReplaceAll(sql, {{" BLOB", " BYTEA"}, {" TEXT", " TEXT COLLATE \"C\""}});
}

PGconn* ConnectToPostgres(const std::string& url) {
  // Parameters in `url` override the keys that precede "dbname".
  const std::array<const char*, 7> keys = {"connect_timeout",
                                           "keepalives_idle",
                                           "target_session_attrs",
                                           "fallback_application_name",
                                           "dbname",
                                           "client_encoding",
                                           nullptr};
  const std::array<const char*, 7> values = {"3",         "60",   "read-write", "minrisk",
                                             url.c_str(), "UTF8", nullptr};
  return PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1);
}

// The backends whose COMMIT got no response. One that waits for a synchronous standby ignores both
// statement_timeout and a closed socket, and to cancel it would expose an unreplicated commit. So
// no write starts while one remains, or each would use up another of max_connections. Thread-safe.
class UnfinishedCommits {
 public:
  void AddBackend(int64_t pid) {
    const std::scoped_lock lock(mutex_);
    pids_.insert(pid);
  }

  // Throws unless all have finished. It queries the current primary, so a failover clears them.
  void CheckFinished(Transaction& session) {
    for (const int64_t pid : CopyPids()) {
      if (session.QueryInteger("SELECT 1 FROM pg_stat_activity WHERE pid = $1"
                               " AND datname = current_database() AND backend_xid IS NOT NULL",
                               {pid})) {
        throw MakeUnavailableFailure(
            absl::StrCat("the commit of PostgreSQL process ", pid,
                         " has not finished. Check the synchronous standby"));
      }
      const std::scoped_lock lock(mutex_);
      pids_.erase(pid);
    }
  }

 private:
  std::set<int64_t> CopyPids() {
    const std::scoped_lock lock(mutex_);
    return pids_;
  }

  std::mutex mutex_;
  std::set<int64_t> pids_;
};

// Uses pipeline mode, except during COPY, and non-blocking I/O, so that each wait has a timeout.
class PostgresConnection final : public DatabaseConnection {
 public:
  PostgresConnection(const std::string& url, std::shared_ptr<UnfinishedCommits> unfinished_commits)
      : handle_(ConnectToPostgres(url), PQfinish),
        unfinished_commits_(std::move(unfinished_commits)) {
    ThrowIfFailed(PQstatus(handle()) == CONNECTION_OK);
    if (absl::string_view(PQparameterStatus(handle(), "server_encoding")) != "UTF8") {
      throw StorageFailure(absl::StatusCode::kFailedPrecondition,
                           "the database was not created with ENCODING 'UTF8'");
    }
    PQsetNoticeProcessor(handle(), [](void*, const char*) {}, nullptr);
    ThrowIfFailed(PQsetnonblocking(handle(), 1) == 0 && PQenterPipelineMode(handle()) == 1);
    // idle_in_transaction_session_timeout releases the locks of a stalled replica.
    SendStatement(
        "SELECT CAST(pg_backend_pid() AS BIGINT), set_config('statement_timeout', $1, false),"
        " set_config('idle_in_transaction_session_timeout', $1, false),"
        " set_config('lock_timeout', '0', false)",
        std::array<SqlParameter, 1>{absl::StrCat(kStorageTimeout.count(), "s")});
    SendStatement(
        "SELECT set_config('synchronous_commit', 'on', false)"
        " WHERE current_setting('synchronous_commit') = 'off'");
    SendStatement(kDisableParameterLogging);
    backend_pid_ = SyncPipeline().rows.front().integer(0);
  }

  void BeginTransaction(AccessMode access) override {
    is_write_ = access != AccessMode::kRead;
    purgeable_tables_.clear();
    if (!is_write_) {
      ExecuteStatement("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", {});
      return;
    }
    unfinished_commits_->CheckFinished(*this);
    SendStatement("BEGIN ISOLATION LEVEL READ COMMITTED");
    SendStatement(kSelectLogsParameters);
    if (access == AccessMode::kTransact) {
      SendStatement("SELECT pg_advisory_xact_lock($1)", std::array<SqlParameter, 1>{kWriterLockId});
    }
    logs_parameters_ = SyncPipeline().rows.front().integer(0) != 0;
  }

  void CommitTransaction() override {
    for (const absl::string_view table : purgeable_tables_) ScheduleRewrite(*this, table);
    try {
      ExecuteStatement("COMMIT", {});
    } catch (const StorageFailure& failure) {
      if (!is_write_ || failure.code != absl::StatusCode::kUnavailable) throw;
      unfinished_commits_->AddBackend(backend_pid_);
      throw MakeUnavailableFailure(
          absl::StrCat(failure.what(), ". The change may or may not be stored"));
    }
  }

  bool ResetConnection() noexcept override {
    if (statement_in_progress_) return false;
    try {
      if (PQtransactionStatus(handle()) != PQTRANS_IDLE) ExecuteStatement("ROLLBACK", {});
      // The only unsolicited message from the server announces that it is closing the connection.
      return !PollSocket(POLLIN, std::chrono::milliseconds(0));
    } catch (const std::exception&) {
      return false;
    }
  }

  QueryResults ExecuteBatch(const std::string& sql,
                            std::span<const std::vector<SqlParameter>> parameters) override {
    if (statement_in_progress_) throw MakeUnavailableFailure("an earlier statement failed");
    const std::optional<absl::string_view> table = FindWrittenPayloadTable(sql);
    const bool deletes = sql.starts_with("DELETE");
    if (table && !deletes && logs_parameters_ && !parameters.empty()) {
      const StagedStatement staged = StageParameters(sql, parameters, last_staged_id_);
      CopyIn(kCopyStagedParameters, staged.copy_data);
      for (const std::vector<SqlParameter>& parameter_list : staged.parameters)
        SendStatement(staged.sql, parameter_list);
    } else {
      for (const std::vector<SqlParameter>& parameter_list : parameters)
        SendStatement(sql, parameter_list);
    }
    QueryResults results = SyncPipeline();
    if (table && deletes &&
        std::ranges::any_of(results.affected_row_counts, [](int64_t count) { return count > 0; })) {
      purgeable_tables_.insert(*table);
    }
    return results;
  }

  absl::Time GetCurrentTime() override {
    return absl::FromUnixMicros(
        ExecuteStatement("SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)",
                         {})
            .front()
            .integer(0));
  }

 private:
  PGconn* handle() const { return handle_.get(); }

  void ThrowIfFailed(bool succeeded) const {
    if (!succeeded) throw MakeUnavailableFailure(PQerrorMessage(handle()));
  }

  bool PollSocket(int16_t events, std::chrono::milliseconds timeout) const {
    // libpq may leave the end of a large TLS record in OpenSSL's buffer, which poll misses.
    const auto* tls = static_cast<const SSL*>(PQsslStruct(handle(), "OpenSSL"));
    if (tls != nullptr && SSL_pending(tls) > 0) return true;
    pollfd socket{.fd = PQsocket(handle()), .events = events, .revents = 0};
    return TEMP_FAILURE_RETRY(poll(&socket, 1, static_cast<int>(timeout.count()))) > 0;
  }

  // Performs I/O until the next result arrives. Returns null after a command's last result.
  PgResultPtr ReadNextResult() {
    while (PQisBusy(handle()) == 1) {
      const int flush_result = PQflush(handle());
      ThrowIfFailed(flush_result >= 0);
      if (PQisBusy(handle()) == 0) break;  // PQflush also reads input.
      if (!PollSocket(flush_result == 1 ? POLLIN | POLLOUT : POLLIN, kResponseTimeout)) {
        throw MakeUnavailableFailure("PostgreSQL does not respond");
      }
      ThrowIfFailed(PQconsumeInput(handle()) == 1);
    }
    return {PQgetResult(handle()), PQclear};
  }

  // Queues one execution of `sql`.
  void SendStatement(const std::string& sql, std::span<const SqlParameter> parameters = {}) {
    statement_in_progress_ = true;
    const PostgresParameters values(parameters);
    const auto [statement, is_new] = statements_.try_emplace(sql);
    if (is_new) {
      statement->second = absl::StrCat("s", statements_.size());
      ThrowIfFailed(values.SendPrepare(handle(), statement->second, TranslateToPostgres(sql)) == 1);
    }
    ThrowIfFailed(values.SendQueryPrepared(handle(), statement->second) == 1);
  }

  // Runs `sql`, whose last statement is a COPY FROM STDIN, with `data` as its input.
  void CopyIn(const char* sql, const std::string& data) {
    statement_in_progress_ = true;
    ThrowIfFailed(PQexitPipelineMode(handle()) == 1 && PQsendQuery(handle(), sql) == 1);
    while (const PgResultPtr result = ReadNextResult()) {
      const ExecStatusType status = PQresultStatus(result.get());
      if (status == PGRES_COPY_IN) {
        ThrowIfFailed(PQputCopyData(handle(), data.data(), static_cast<int>(data.size())) == 1 &&
                      PQputCopyEnd(handle(), nullptr) == 1);
      } else if (status != PGRES_COMMAND_OK) {
        throw MakeStorageFailure(*result);
      }
    }
    ThrowIfFailed(PQenterPipelineMode(handle()) == 1);
  }

  // Waits for the results of all queued statements.
  QueryResults SyncPipeline() {
    statement_in_progress_ = true;
    ThrowIfFailed(PQpipelineSync(handle()) == 1);
    QueryResults results;
    while (true) {
      const PgResultPtr result = ReadNextResult();
      if (result == nullptr) {
        ThrowIfFailed(PQstatus(handle()) == CONNECTION_OK);
        continue;
      }
      const ExecStatusType status = PQresultStatus(result.get());
      if (status == PGRES_PIPELINE_SYNC) {
        statement_in_progress_ = false;
        return results;
      }
      if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK)
        throw MakeStorageFailure(*result);
      AppendRows(*result, results.rows);
      if (int64_t count = 0; absl::SimpleAtoi(PQcmdTuples(result.get()), &count)) {
        results.affected_row_counts.push_back(count);
      }
    }
  }

  std::unique_ptr<PGconn, decltype(&PQfinish)> handle_;
  std::shared_ptr<UnfinishedCommits> unfinished_commits_;
  int64_t backend_pid_ = 0;
  absl::flat_hash_map<std::string, std::string> statements_;  // SQL to statement name.
  int64_t last_staged_id_ = 0;
  std::set<absl::string_view>
      purgeable_tables_;  // Payload tables that the transaction deleted from.
  bool is_write_ = false;
  bool logs_parameters_ = false;
  bool statement_in_progress_ = false;  // Stays set after a failure, so that ResetConnection fails.
};

}  // namespace

ConnectionPool::ConnectionFactory MakePostgresConnectionFactory(const std::string& url) {
  return [url, unfinished_commits = std::make_shared<UnfinishedCommits>()] {
    return std::make_unique<PostgresConnection>(url, unfinished_commits);
  };
}

}  // namespace minrisk::server
