#include "server/store/sqlite_database.h"

#include <filesystem>
#include <unordered_map>

#include "SQLiteCpp/Database.h"
#include "SQLiteCpp/Statement.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "server/base/errors.h"
#include "server/store/connection.h"
#include "server/store/files.h"
#include "server/store/schema.h"
#include "server/store/sqlite_scrubbing.h"
#include "sqlite3.h"

namespace minrisk::server {
namespace {

// The timeout for a file lock held by another process, such as a backup.
constexpr int kBusyTimeoutMs = 250;
constexpr int kSqliteReaderCount = 8;

// Returns the result of `operation`, and rethrows SQLite::Exception as StorageFailure.
template <typename Operation>
auto TranslateExceptions(const Operation& operation) {
  try {
    return operation();
  } catch (const SQLite::Exception& error) {
    switch (error.getErrorCode()) {
      case SQLITE_FULL:
        throw StorageFailure(absl::StatusCode::kResourceExhausted, error.what());
      case SQLITE_CORRUPT:
      case SQLITE_NOTADB:
        throw StorageFailure(absl::StatusCode::kDataLoss, error.what());
      default:
        throw StorageFailure(absl::StatusCode::kUnavailable, error.what());
    }
  }
}

void BindParameter(SQLite::Statement& statement, int index,
                   const Transaction::SqlParameter& parameter) {
  if (const auto* number = std::get_if<int64_t>(&parameter)) {
    statement.bind(index, *number);
  } else if (const auto* blob = std::get_if<Blob>(&parameter)) {
    // A null pointer would bind NULL.
    statement.bindNoCopy(index, blob->bytes.empty() ? "" : blob->bytes.data(),
                         static_cast<int>(blob->bytes.size()));
  } else {
    statement.bind(index, std::string(std::get<absl::string_view>(parameter)));
  }
}

ResultRow ReadCurrentRow(const SQLite::Statement& statement) {
  std::vector<std::string> cells;
  cells.reserve(statement.getColumnCount());
  for (int i = 0; i < statement.getColumnCount(); ++i) {
    cells.push_back(statement.getColumn(i).getString());
  }
  return ResultRow(std::move(cells));
}

class SqliteConnection final : public DatabaseConnection {
 public:
  explicit SqliteConnection(const std::string& path)
      : file_(path, SQLite::OPEN_READWRITE | SQLite::OPEN_NOMUTEX, kBusyTimeoutMs,
              GetScrubbingVfsName()) {
    file_.exec(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
        "PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY");
    file_.exec(absl::StrCat("PRAGMA max_page_count = ", kMaxScrubbedPages));
  }

  void BeginTransaction(AccessMode access) override {
    is_write_ = access != AccessMode::kRead;
    has_deleted_rows_ = false;
    ExecuteStatement(is_write_ ? "BEGIN IMMEDIATE" : "BEGIN", {});
  }

  void CommitTransaction() override {
    ExecuteStatement("COMMIT", {});
    if (is_write_ && (has_deleted_rows_ || wal_has_deleted_data_)) TruncateWal();
  }

  bool ResetConnection() noexcept override {
    return sqlite3_get_autocommit(file_.getHandle()) != 0 || file_.tryExec("ROLLBACK") == SQLITE_OK;
  }

  QueryResults ExecuteBatch(const std::string& sql,
                            std::span<const std::vector<SqlParameter>> parameters) override {
    return TranslateExceptions([&] {
      SQLite::Statement& statement = PrepareStatement(sql);
      QueryResults results;
      for (const std::vector<SqlParameter>& parameter_list : parameters) {
        const absl::Cleanup reset = [&] { statement.tryReset(); };
        for (size_t i = 0; i < parameter_list.size(); ++i)
          BindParameter(statement, static_cast<int>(i) + 1, parameter_list[i]);
        while (statement.executeStep()) results.rows.push_back(ReadCurrentRow(statement));
        results.affected_row_counts.push_back(file_.getChanges());
        has_deleted_rows_ |=
            absl::StartsWith(sql, "DELETE") && results.affected_row_counts.back() > 0;
      }
      return results;
    });
  }

  absl::Time GetCurrentTime() override { return absl::Now(); }

 private:
  SQLite::Statement& PrepareStatement(const std::string& sql) {
    if (const auto found = statements_.find(sql); found != statements_.end()) return found->second;
    // SQLite treats $2 as a named parameter, indexed by its first occurrence.
    return statements_.try_emplace(sql, file_, absl::StrReplaceAll(sql, {{"$", "?"}}))
        .first->second;
  }

  // secure_delete zeroes pages, but the write-ahead log retains their older copies. If a backup is
  // reading those, later transactions retry without blocking.
  void TruncateWal() {
    sqlite3_busy_timeout(file_.getHandle(), wal_has_deleted_data_ ? 0 : kBusyTimeoutMs);
    wal_has_deleted_data_ =
        sqlite3_wal_checkpoint_v2(file_.getHandle(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr,
                                  nullptr) != SQLITE_OK;
    sqlite3_busy_timeout(file_.getHandle(), kBusyTimeoutMs);
    sqlite3_db_release_memory(file_.getHandle());  // Cached pages have not been scrubbed.
  }

  SQLite::Database file_;
  std::unordered_map<std::string, SQLite::Statement> statements_;
  bool is_write_ = false;
  bool has_deleted_rows_ = false;
  bool wal_has_deleted_data_ = true;  // Possible after a crash.
};

class SqliteDatabase final : public Database {
 public:
  SqliteDatabase(std::shared_ptr<FileLock> lock, const ConnectionPool::ConnectionFactory& factory)
      : lock_(std::move(lock)), writer_(1, factory), readers_(kSqliteReaderCount, factory) {}

  bool is_shared() const override { return false; }

  absl::Status RunTransaction(AccessMode access, TransactionBody body) override {
    return (access == AccessMode::kRead ? readers_ : writer_).RunTransaction(access, body);
  }

  // A commit truncates the write-ahead log if an earlier truncation failed.
  void PurgeDeletedData() override {
    RunWriteTransaction([](Transaction&) {}).IgnoreError();
  }

 private:
  // Outlives the connections: closing any descriptor of a file drops SQLite's locks on it.
  std::shared_ptr<FileLock> lock_;
  ConnectionPool writer_;
  ConnectionPool readers_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenSqlite(std::shared_ptr<FileLock> lock) {
  sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);  // Memory statistics lock on every allocation.
  const auto connect = [path = lock->path().string()] {
    return TranslateExceptions([&] { return std::make_unique<SqliteConnection>(path); });
  };
  auto database = std::make_unique<SqliteDatabase>(std::move(lock), connect);
  RETURN_IF_ERROR(database->RunWriteTransaction([](Transaction& transaction) -> absl::Status {
    RETURN_IF_ERROR(PrepareSchema(transaction));
    EndFileLeases(transaction);  // Their writers exited with the previous holder of `lock`.
    return absl::OkStatus();
  }));
  return database;
}

absl::Status WriteSqliteSnapshot(const std::filesystem::path& source, const FileLock& destination) {
  try {
    return TranslateExceptions([&] {
      SQLite::Database file(std::filesystem::absolute(source).string(), SQLite::OPEN_READWRITE,
                            std::chrono::milliseconds(kStorageTimeout).count(),
                            GetScrubbingVfsName());
      if (!file.tableExists("minrisk_schema"))
        return FailedPreconditionError("it is not a minrisk registry.");
      file.exec("PRAGMA secure_delete = ON");
      SQLite::Statement vacuum(file, "VACUUM INTO ?");
      vacuum.bind(1, destination.path().string());
      vacuum.exec();
      return absl::OkStatus();
    });
  } catch (const StorageFailure& failure) {
    return {failure.code, absl::StrCat("it cannot be copied: ", failure.what(), ".")};
  }
}

}  // namespace minrisk::server
