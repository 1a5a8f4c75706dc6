#include "server/store/request_records.h"

#include <vector>

namespace minrisk::server {

void AddRequest(Transaction& transaction, absl::string_view id, const CompletedRequest& request) {
  transaction.ExecuteStatement(
      "INSERT INTO requests VALUES ($1, $2, $3, $4)",
      {id, absl::ToUnixSeconds(transaction.GetCurrentTime() + absl::Hours(24)), request.fingerprint,
       Blob{request.response}});
}

std::optional<CompletedRequest> FindRequest(Transaction& transaction, absl::string_view id) {
  const std::vector<ResultRow> rows = transaction.ExecuteStatement(
      "SELECT fingerprint, response FROM requests WHERE id = $1", {id});
  if (rows.empty()) return std::nullopt;
  return CompletedRequest{.fingerprint = rows.front().text(0), .response = rows.front().text(1)};
}

void DeleteExpiredRequests(Transaction& transaction) {
  transaction.ExecuteStatement("DELETE FROM requests WHERE expires < $1",
                               {absl::ToUnixSeconds(transaction.GetCurrentTime())});
}

}  // namespace minrisk::server
