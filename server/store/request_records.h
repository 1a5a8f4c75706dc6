// The responses to requests that have a request_id, retained for 24 hours.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "server/store/database.h"

namespace minrisk::server {

struct CompletedRequest {
  std::string fingerprint;  // A hash of the request.
  std::string response;
};

void AddRequest(Transaction& transaction, absl::string_view id, const CompletedRequest& request);
std::optional<CompletedRequest> FindRequest(Transaction& transaction, absl::string_view id);
void DeleteExpiredRequests(Transaction& transaction);

}  // namespace minrisk::server
