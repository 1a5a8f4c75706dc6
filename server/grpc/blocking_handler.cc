#include <utility>

#include "core/base/status_macros.h"
#include "grpcpp/support/method_handler.h"
#include "grpcpp/support/sync_stream.h"
#include "server/grpc/handlers.h"
#include "server/grpc/wire.h"

namespace minrisk::server {
namespace {

using grpc::ByteBuffer;
using ByteStream = grpc::ServerReaderWriter<ByteBuffer, ByteBuffer>;

// gRPC retries by method, whether or not the request has a request_id. Without one, the server
// cannot determine whether an earlier attempt took effect.
absl::Status CheckRetryHasRequestId(const grpc::ServerContext& context, const Message& request) {
  if (!context.client_metadata().contains("grpc-previous-rpc-attempts")) return absl::OkStatus();
  const auto* field = request.GetDescriptor()->FindFieldByName("request_id");
  if (field == nullptr || request.GetReflection()->HasField(request, field)) {
    return absl::OkStatus();
  }
  return absl::AbortedError(
      "this is a retry of a request with no request_id, and an earlier attempt may have taken "
      "effect. Check whether it did before you send it again, and set request_id.");
}

absl::Status ServeBlockingCall(const AdmissionController& admission, const ApiMethod& method,
                               const grpc::ServerContext& context, ByteStream& stream) {
  ASSIGN_OR_RETURN(const CallContext call, AdmitGrpcCall(admission, method, context));
  // Streams repeat admission for each message, so that they end when their token is revoked.
  MemoryBudget::Reservation reservation;
  bool is_first_message = true;
  const auto receive = [&](Message& request) -> absl::StatusOr<bool> {
    ByteBuffer bytes;
    if (!stream.Read(&bytes)) {
      RETURN_IF_ERROR(call.check_cancellation());
      return false;
    }
    RETURN_IF_ERROR(AdmitGrpcCall(admission, method, context).status());
    reservation = {};
    ASSIGN_OR_RETURN(reservation, ParseGrpcMessage(admission, method, bytes, request));
    if (std::exchange(is_first_message, false)) {
      RETURN_IF_ERROR(CheckRetryHasRequestId(context, request));
    }
    return true;
  };
  const auto send = [&](const Message& response) -> absl::Status {
    ByteBuffer bytes;
    RETURN_IF_ERROR(SerializeGrpcMessage(response, bytes));
    if (!method.descriptor->server_streaming()) {
      stream.WriteLast(bytes, {});
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(AdmitGrpcCall(admission, method, context).status());
    return stream.Write(bytes) ? absl::OkStatus() : absl::CancelledError();
  };
  return method.blocking_handler(call, receive, send);
}

}  // namespace

Handler MakeBlockingHandler(const AdmissionController& admission, const ApiMethod& method) {
  return std::make_unique<grpc::internal::TemplatedBidiStreamingHandler<ByteStream, false>>(
      [&](grpc::ServerContext* context, ByteStream* stream) {
        return ToGrpcStatus(ServeBlockingCall(admission, method, *context, *stream));
      });
}

}  // namespace minrisk::server
