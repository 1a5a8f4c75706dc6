#include "server/registry/request_id.h"

#include <optional>

#include "core/base/errors.h"
#include "server/base/crypto.h"
#include "server/base/protos.h"
#include "server/store/request_records.h"

namespace minrisk::server {

RequestId::RequestId(const std::string& id, const Message& request, absl::string_view extra_data)
    : id_(id) {
  if (id.empty()) return;
  fingerprint_ = ComputeSha256(absl::StrCat(request.GetTypeName(),
                                            ComputeSha256(SerializeDeterministically(request)),
                                            ComputeSha256(extra_data)));
}

absl::StatusOr<bool> RequestId::FindStoredResponse(Database& database, Message& response) const {
  if (id_.empty()) return false;
  return database.RunReadTransaction(
      [&](Transaction& reader) { return FindStoredResponse(reader, response); });
}

absl::StatusOr<bool> RequestId::FindStoredResponse(Transaction& transaction,
                                                   Message& response) const {
  const std::optional<CompletedRequest> previous = FindRequest(transaction, ComputeSha256(id_));
  if (!previous) return false;
  if (previous->fingerprint != fingerprint_) {
    return InvalidArgumentError(
        "the request_id ", QuoteText(id_),
        " was used for a different request. Use a unique id for each request.");
  }
  if (!response.ParseFromString(previous->response)) throw CorruptRecordError();
  return true;
}

absl::Status RequestId::RunRequestOnce(Transaction& transaction, Message& response,
                                       absl::FunctionRef<absl::Status()> operation) const {
  if (id_.empty()) return operation();
  ASSIGN_OR_RETURN(const bool is_duplicate, FindStoredResponse(transaction, response));
  if (is_duplicate) return absl::OkStatus();
  RETURN_IF_ERROR(operation());
  AddRequest(transaction, ComputeSha256(id_),
             {.fingerprint = fingerprint_, .response = response.SerializeAsString()});
  return absl::OkStatus();
}

}  // namespace minrisk::server
