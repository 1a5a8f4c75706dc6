#include "server/store/token_records.h"

#include <vector>

#include "server/store/page.h"

namespace minrisk::server {
namespace {

StoredToken ParseTokenRow(const ResultRow& row) {
  return {.token = row.message<v1::Token>(0), .hash = row.text(1)};
}

}  // namespace

void AddToken(Transaction& transaction, const StoredToken& stored) {
  transaction.ExecuteStatement(
      "INSERT INTO tokens VALUES ($1, $2, $3)",
      {stored.token.name(), stored.hash, Blob{stored.token.SerializeAsString()}});
}

std::optional<StoredToken> FindToken(Transaction& transaction, absl::string_view name) {
  const std::vector<ResultRow> rows =
      transaction.ExecuteStatement("SELECT record, hash FROM tokens WHERE name = $1", {name});
  if (rows.empty()) return std::nullopt;
  return ParseTokenRow(rows.front());
}

std::vector<StoredToken> ReadAllTokens(Transaction& transaction) {
  std::vector<StoredToken> tokens;
  for (const ResultRow& row :
       transaction.ExecuteStatement("SELECT record, hash FROM tokens ORDER BY name", {})) {
    tokens.push_back(ParseTokenRow(row));
  }
  return tokens;
}

void EraseToken(Transaction& transaction, absl::string_view name) {
  transaction.ExecuteStatement("DELETE FROM tokens WHERE name = $1", {name});
}

v1::ListTokensResponse ListStoredTokens(Transaction& transaction, absl::string_view after,
                                        int64_t count) {
  std::vector<ResultRow> rows = transaction.ExecuteStatement(
      "SELECT name, record FROM tokens WHERE name > $1 ORDER BY name LIMIT $2", {after, count + 1});
  v1::ListTokensResponse list;
  list.set_next_page_token(TruncateToPage(rows, count));
  for (const ResultRow& row : rows) *list.add_tokens() = row.message<v1::Token>(1);
  return list;
}

}  // namespace minrisk::server
