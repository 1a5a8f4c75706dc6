// The server's interface to an SQL engine. All SQL statements are in the *_records files in this
// directory.
//
// The same SQL runs on SQLite and PostgreSQL. Table and result columns are BIGINT, TEXT or BLOB,
// and NOT NULL, so SUM needs a CAST. TEXT holds arbitrary bytes and sorts bytewise; a TEXT key has
// at most 800 bytes.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "core/base/status_macros.h"
#include "server/base/errors.h"

namespace minrisk::server {

// Aborts a transaction, which then returns an error with `code`.
struct StorageFailure : std::runtime_error {
  StorageFailure(absl::StatusCode status_code, const std::string& cause)
      : std::runtime_error(cause), code(status_code) {}

  absl::StatusCode code;
};

// Thrown when a stored value is malformed.
struct CorruptRecordError : StorageFailure {
  CorruptRecordError() : StorageFailure(absl::StatusCode::kDataLoss, "a record is damaged") {}
};

template <typename Message>
Message ParseRecord(const std::string& stored) {
  Message parsed;
  if (!parsed.ParseFromString(stored)) throw CorruptRecordError();
  return parsed;
}

// One row of a result.
class ResultRow {
 public:
  explicit ResultRow(std::vector<std::string> cells) : cells_(std::move(cells)) {}

  size_t size() const { return cells_.size(); }
  const std::string& text(size_t column) const { return cells_[column]; }

  int64_t integer(size_t column) const {
    int64_t value = 0;
    if (!absl::SimpleAtoi(text(column), &value)) throw CorruptRecordError();
    return value;
  }

  template <typename Message>
  Message message(size_t column) const {
    return ParseRecord<Message>(text(column));
  }

 private:
  std::vector<std::string> cells_;
};

struct Blob {
  absl::string_view bytes;
};

class Transaction {
 public:
  using SqlParameter = std::variant<int64_t, absl::string_view, Blob>;

  struct QueryResults {
    std::vector<ResultRow> rows;               // The rows of all executions, in order.
    std::vector<int64_t> affected_row_counts;  // One per INSERT, UPDATE or DELETE execution.
  };

  virtual ~Transaction() = default;

  // Executes `sql`, with `parameters` bound to $1, $2 and so on. Throws if the engine fails.
  std::vector<ResultRow> ExecuteStatement(const std::string& sql,
                                          std::initializer_list<SqlParameter> parameters) {
    const std::vector<SqlParameter> parameter_list(parameters);
    return ExecuteBatch(sql, {&parameter_list, 1}).rows;
  }

  // Like ExecuteSql, but returns the number of affected rows.
  int64_t ExecuteUpdate(const std::string& sql, std::initializer_list<SqlParameter> parameters) {
    const std::vector<SqlParameter> parameter_list(parameters);
    return ExecuteBatch(sql, {&parameter_list, 1}).affected_row_counts.front();
  }

  // Executes `sql` once per list in `parameters`, in a single round trip.
  virtual QueryResults ExecuteBatch(const std::string& sql,
                                    std::span<const std::vector<SqlParameter>> parameters) = 0;

  // The current time on the database's clock, which all replicas share.
  virtual absl::Time GetCurrentTime() = 0;

  // Returns the first column of the first result row, or nullopt if there are no rows.
  std::optional<int64_t> QueryInteger(const std::string& sql,
                                      std::initializer_list<SqlParameter> parameters) {
    const std::vector<ResultRow> rows = ExecuteStatement(sql, parameters);
    return rows.empty() ? std::nullopt : std::optional(rows.front().integer(0));
  }
};

enum class AccessMode { kRead, kAppend, kTransact };

// Runs a `body`, which takes a Transaction&, and returns its result as a Status or StatusOr.
// Thread-safe. Transactions do not nest, and must not block on anything but storage.
class Database {
 public:
  using TransactionBody = absl::FunctionRef<absl::Status(Transaction&)>;

  virtual ~Database() = default;

  // Whether other servers may use this database concurrently.
  virtual bool is_shared() const = 0;

  // Commits the writes of `body`, unless it returns an error. These transactions are serialized
  // across all replicas, so keep them short. Commits are durable. An engine failure returns
  // ResourceExhausted (a full disk), DataLoss or MakeUnavailableFailure; after
  // MakeUnavailableFailure the transaction may still have committed.
  auto RunWriteTransaction(const auto& body) { return RunWithResult(AccessMode::kTransact, body); }

  // Like RunWriteTransaction, for a read-only `body`. It reads a consistent snapshot, and blocks no
  // writer.
  auto RunReadTransaction(const auto& body) { return RunWithResult(AccessMode::kRead, body); }

  // Like RunWriteTransaction, but not necessarily serialized with other replicas' transactions, so
  // only constraints ensure consistency. For frequent writes of independent rows.
  auto RunAppendTransaction(const auto& body) { return RunWithResult(AccessMode::kAppend, body); }

  // Removes copies of deleted data from the engine's files, if that is currently possible. The
  // server calls it once per second, which retries any failure.
  virtual void PurgeDeletedData() {}

  // The engine's implementation of RunWriteTransaction, RunReadTransaction and
  // RunAppendTransaction.
  virtual absl::Status RunTransaction(AccessMode access, TransactionBody body) = 0;

 private:
  auto RunWithResult(AccessMode access, const auto& body) {
    decltype(InvokeWithStatus(body, std::declval<Transaction&>())) result;
    const absl::Status status = RunTransaction(access, [&](Transaction& transaction) {
      result = InvokeWithStatus(body, transaction);
      return GetStatus(result);
    });
    if (!status.ok()) result = status;
    return result;
  }
};

}  // namespace minrisk::server
