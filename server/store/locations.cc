#include "server/store/locations.h"

#include <filesystem>
#include <limits>
#include <optional>
#include <vector>

#include "core/base/errors.h"
#include "server/base/errors.h"
#include "server/base/limits.h"
#include "server/store/postgres_database.h"
#include "server/store/sqlite_database.h"

namespace minrisk::server {
namespace {

bool IsPostgres(const std::string& location) {
  return location.starts_with("postgresql://") || location.starts_with("postgres://");
}

// Returns the rows of the SQLite `table` after `after_rowid`, with the rowid as the first column.
std::vector<ResultRow> ReadBatch(Transaction& source, const std::string& table,
                                 int64_t after_rowid) {
  constexpr size_t kMaxRows = 1000;
  const std::string select_next =
      absl::StrCat("SELECT rowid, * FROM ", table, " WHERE rowid > $1 ORDER BY rowid LIMIT 1");
  std::vector<ResultRow> batch;
  for (int64_t bytes = 0; bytes < 4 * kMebibyte && batch.size() < kMaxRows;) {
    std::vector<ResultRow> found = source.ExecuteStatement(
        select_next, {batch.empty() ? after_rowid : batch.back().integer(0)});
    if (found.empty()) break;
    const ResultRow& row = batch.emplace_back(std::move(found.front()));
    for (size_t i = 0; i < row.size(); ++i) bytes += std::ssize(row.text(i));
  }
  return batch;
}

Transaction::SqlParameter ConvertToParameter(const ResultRow& row, size_t column,
                                             const std::string& type) {
  if (type == "BIGINT") return row.integer(column);
  if (type == "BLOB") return Blob{row.text(column)};
  return row.text(column);
}

int64_t CopyTable(Transaction& source, Transaction& target, const std::string& table) {
  const std::vector<ResultRow> columns =
      source.ExecuteStatement("SELECT type FROM pragma_table_info($1) ORDER BY cid", {table});
  std::string insert = absl::StrCat("INSERT INTO ", table, " VALUES ($1");
  for (size_t i = 2; i <= columns.size(); ++i) absl::StrAppend(&insert, ", $", i);
  insert += ')';
  int64_t count = 0;
  for (std::vector<ResultRow> batch = ReadBatch(source, table, std::numeric_limits<int64_t>::min());
       !batch.empty(); batch = ReadBatch(source, table, batch.back().integer(0))) {
    std::vector<std::vector<Transaction::SqlParameter>> parameters;
    for (const ResultRow& row : batch) {
      auto& values = parameters.emplace_back();
      for (size_t i = 0; i < columns.size(); ++i) {
        values.push_back(ConvertToParameter(row, i + 1, columns[i].text(0)));
      }
    }
    target.ExecuteBatch(insert, parameters);
    count += std::ssize(batch);
  }
  return count;
}

absl::StatusOr<int64_t> CopyTables(Transaction& source, Transaction& target) {
  // In creation order, so that each table follows the tables that it references.
  const std::vector<ResultRow> tables = source.ExecuteStatement(
      "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
      " AND name != 'minrisk_schema' ORDER BY rowid",
      {});
  for (const ResultRow& table : tables) {
    if (target.QueryInteger(absl::StrCat("SELECT 1 FROM ", table.text(0), " LIMIT 1"), {})) {
      return FailedPreconditionError("the target is not empty: its table ",
                                     QuoteText(table.text(0)),
                                     " has rows. Copy to a new database.");
    }
  }
  int64_t count = 0;
  for (const ResultRow& table : tables) count += CopyTable(source, target, table.text(0));
  return count;
}

absl::StatusOr<std::unique_ptr<Database>> LockAndOpenSqlite(const std::string& path) {
  ASSIGN_OR_RETURN(std::shared_ptr<FileLock> lock, FileLock::AcquireLock(path));
  return OpenSqlite(std::move(lock));
}

}  // namespace

std::optional<std::string> ParseSqlitePath(const std::string& location) {
  const std::string scheme = "sqlite:";
  if (!location.starts_with(scheme) || location == scheme) return std::nullopt;
  return location.substr(scheme.size());
}

absl::StatusOr<std::unique_ptr<Database>> OpenRegistry(const std::string& location) {
  // Errors quote only a path, since a URL may contain a password.
  const std::optional<std::string> path = ParseSqlitePath(location);
  if (!path && !IsPostgres(location)) {
    return InvalidArgumentError(
        "--registry must be sqlite:PATH, such as sqlite:minrisk.db, or a URL such as",
        " postgresql://USER@HOST/DATABASE.");
  }
  auto database = path ? LockAndOpenSqlite(*path) : OpenPostgres(location);
  RETURN_IF_ERROR(PrependLocation("registry " + path.value_or("on PostgreSQL"), database.status()));
  return database;
}

absl::StatusOr<int64_t> CopyRegistry(const std::string& from, const std::string& to) {
  const std::optional<std::string> path = ParseSqlitePath(from);
  if (!path || !IsPostgres(to))
    return InvalidArgumentError("copy goes from sqlite:PATH to postgresql://...");
  if (!std::filesystem::exists(*path))
    return NotFoundError("there is no file ", QuoteText(*path), ".");
  ASSIGN_OR_RETURN(const auto source, OpenRegistry(from));
  ASSIGN_OR_RETURN(const auto target, OpenRegistry(to));
  return source->RunReadTransaction([&](Transaction& reader) {
    return target->RunWriteTransaction(
        [&](Transaction& writer) { return CopyTables(reader, writer); });
  });
}

}  // namespace minrisk::server
