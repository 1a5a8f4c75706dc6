// Encoding and decoding of values in PostgreSQL's binary format.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "libpq-fe.h"
#include "server/store/database.h"

namespace minrisk::server {

// Escapes `text` for a TEXT column, which allows neither NUL nor invalid UTF-8.
std::string EscapePostgresText(absl::string_view text);

// A statement's parameters in libpq's representation. Blobs are borrowed, not copied.
class PostgresParameters {
 public:
  explicit PostgresParameters(std::span<const Transaction::SqlParameter> parameters);
  PostgresParameters(const PostgresParameters&) = delete;
  PostgresParameters& operator=(const PostgresParameters&) = delete;

  // Wrappers of PQsendPrepare and PQsendQueryPrepared, with the same return values.
  int SendPrepare(PGconn* connection, const std::string& name, const std::string& sql) const;
  int SendQueryPrepared(PGconn* connection, const std::string& name) const;

 private:
  void AddValue(Oid type, absl::string_view bytes);

  std::vector<std::string> encoded_;
  std::vector<Oid> types_;
  std::vector<const char*> values_;
  std::vector<int> lengths_;
};

// Adds the rows of `result` to `rows`.
void AppendRows(const PGresult& result, std::vector<ResultRow>& rows);

}  // namespace minrisk::server
