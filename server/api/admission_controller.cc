#include "server/api/admission_controller.h"

#include "core/base/status_macros.h"
#include "server/access/token_manager.h"
#include "server/base/limits.h"

namespace minrisk::server {
namespace {

// The fixed memory cost of a call, and the multiplier for its message size, which covers the
// received bytes, the parsed request, the encoded rows and the response.
constexpr int64_t kBytesPerCall = 16 << 10;
constexpr int64_t kCopiesPerMessage = 6;

absl::StatusOr<Caller> AuthorizeCall(const ApiMethod& method, const Credentials& credentials,
                                     const TokenManager& tokens) {
  // Browsers send the Origin header with every call from a page. Other clients never send it.
  if (!credentials.origin.empty()) {
    return absl::PermissionDeniedError(
        "web pages may not call this server. Call it from a backend, with no Origin header.");
  }
  if (method.min_role == v1::ROLE_UNSPECIFIED) return Caller();
  ASSIGN_OR_RETURN(Caller caller, tokens.AuthenticateCaller(credentials.authorization));
  RETURN_IF_ERROR(caller.RequireRole(method.min_role, method.descriptor->name()));
  return caller;
}

template <typename Value>
absl::StatusOr<Value> RecordIfRejected(const ApiMethod& method, absl::StatusOr<Value> result) {
  if (!result.ok()) method.metrics->RecordCall(result.status().code(), CallMetrics::Clock::now());
  return result;
}

}  // namespace

absl::StatusOr<Caller> AdmissionController::AdmitCall(const ApiMethod& method,
                                                      const Credentials& credentials) const {
  return RecordIfRejected(method, AuthorizeCall(method, credentials, tokens_));
}

absl::StatusOr<MemoryBudget::Reservation> AdmissionController::ReserveMemory(
    const ApiMethod& method, int64_t bytes) const {
  if (bytes > method.max_message_bytes) {
    return RecordIfRejected<MemoryBudget::Reservation>(
        method,
        ResourceExhaustedError("a message of ", method.descriptor->name(), " may have ",
                               method.max_message_bytes / kMebibyte, " MiB, but this one has ",
                               bytes, " bytes. Send less at once."));
  }
  return RecordIfRejected(method, memory_.ReserveBytes(kBytesPerCall + kCopiesPerMessage * bytes));
}

}  // namespace minrisk::server
