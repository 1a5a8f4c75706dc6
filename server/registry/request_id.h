#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/message_lite.h"
#include "server/store/database.h"

namespace minrisk::server {

// Makes a request idempotent: for 24 hours, on any replica, a retry with the same id only returns
// the first response. A failed request does not consume its id. An empty id is never a duplicate.
class RequestId {
 public:
  using Message = google::protobuf::MessageLite;

  RequestId() = default;

  // `extra_data` is any additional request content to include in the fingerprint.
  template <typename Request>
  explicit RequestId(const Request& request, absl::string_view extra_data = "")
      : RequestId(request.request_id(), request, extra_data) {}

  // Returns whether a response is stored, and if so parses it into `response`. InvalidArgument if
  // the id was used for another request. Call before any work or check that precedes
  // RunRequestOnce.
  absl::StatusOr<bool> FindStoredResponse(Database& database, Message& response) const;

  // Loads the stored `response`, or else runs `operation` and stores the `response` that it sets.
  // The stored copy outlives any deletion, so it must contain no table or model data.
  absl::Status RunRequestOnce(Transaction& transaction, Message& response,
                              absl::FunctionRef<absl::Status()> operation) const;

 private:
  RequestId(const std::string& id, const Message& request, absl::string_view extra_data);

  absl::StatusOr<bool> FindStoredResponse(Transaction& transaction, Message& response) const;

  std::string id_;
  std::string fingerprint_;
};

}  // namespace minrisk::server
