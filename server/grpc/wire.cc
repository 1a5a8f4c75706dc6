#include "server/grpc/wire.h"

#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "grpcpp/impl/codegen/proto_utils.h"
#include "server/api/rpc_status.h"
#include "server/grpc/parsed_size.h"

namespace minrisk::server {
namespace {

// A client drops trailers over 8 KiB, including the status code. Percent-encoding can expand the
// message by a factor of 3, and base64 the details by 4/3.
constexpr size_t kMaxMessageLength = 1200;
constexpr size_t kMaxDetailsLength = 3000;

std::string TruncateErrorMessage(absl::string_view message) {
  if (message.size() <= kMaxMessageLength) return std::string(message);
  size_t end = kMaxMessageLength;
  while (end > 0 && (static_cast<unsigned char>(message[end]) & 0xC0U) == 0x80U) --end;
  return std::string(message.substr(0, end)) + "...";
}

absl::string_view GetHeader(const grpc::ServerContextBase& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return "";
  return {found->second.data(), found->second.size()};
}

absl::Status CheckCaller(const grpc::ServerContextBase& context) {
  if (std::chrono::system_clock::now() > context.deadline()) {
    return absl::DeadlineExceededError("the call's deadline has passed.");
  }
  return context.IsCancelled() ? absl::CancelledError("the call was cancelled.") : absl::OkStatus();
}

}  // namespace

grpc::Status ToGrpcStatus(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  google::rpc::Status rpc_status = ToRpcStatus(status);
  rpc_status.set_message(TruncateErrorMessage(status.message()));
  const bool send_details =
      !rpc_status.details().empty() && rpc_status.ByteSizeLong() <= kMaxDetailsLength;
  return {static_cast<grpc::StatusCode>(status.code()), rpc_status.message(),
          send_details ? rpc_status.SerializeAsString() : ""};
}

absl::StatusOr<CallContext> AdmitGrpcCall(const AdmissionController& admission,
                                          const ApiMethod& method,
                                          const grpc::ServerContextBase& context) {
  ASSIGN_OR_RETURN(Caller caller, admission.AdmitCall(
                                      method, {.authorization = GetHeader(context, "authorization"),
                                               .origin = GetHeader(context, "origin")}));
  return CallContext{.caller = std::move(caller),
                     .check_cancellation = [&context] { return CheckCaller(context); }};
}

absl::StatusOr<MemoryBudget::Reservation> ParseGrpcMessage(const AdmissionController& admission,
                                                           const ApiMethod& method,
                                                           grpc::ByteBuffer& bytes,
                                                           Message& request) {
  ASSIGN_OR_RETURN(MemoryBudget::Reservation reservation,
                   admission.ReserveMemory(method, static_cast<int64_t>(bytes.Length())));
  const std::optional<int64_t> parsed_bytes = EstimateParsedBytes(bytes, *request.GetDescriptor());
  RETURN_IF_ERROR(reservation.GrowToBytes(parsed_bytes.value_or(0)));
  if (parsed_bytes && grpc::SerializationTraits<Message>::Deserialize(&bytes, &request).ok()) {
    return reservation;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "the message is not a valid ", request.GetTypeName(), ". Check that all its text is UTF-8."));
}

absl::Status SerializeGrpcMessage(const Message& response, grpc::ByteBuffer& bytes) {
  bool owned = false;
  const grpc::Status status =
      grpc::SerializationTraits<Message>::Serialize(response, &bytes, &owned);
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace minrisk::server
