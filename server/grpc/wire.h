// Conversions between gRPC types and service layer types.
#pragma once

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/status.h"
#include "server/access/call.h"
#include "server/api/admission_controller.h"
#include "server/api/method.h"

namespace minrisk::server {

// Payloads, keyed by type URL, become the details of a google.rpc.Status. The result is truncated
// to fit a client's default trailer size limit.
grpc::Status ToGrpcStatus(const absl::Status& status);

// Returns the Call for `context` if `admission` accepts it. `context` must outlive the result.
absl::StatusOr<CallContext> AdmitGrpcCall(const AdmissionController& admission,
                                          const ApiMethod& method,
                                          const grpc::ServerContextBase& context);

// Reserves memory, parses `bytes` into `request`, and returns the reservation.
absl::StatusOr<MemoryBudget::Reservation> ParseGrpcMessage(const AdmissionController& admission,
                                                           const ApiMethod& method,
                                                           grpc::ByteBuffer& bytes,
                                                           Message& request);

absl::Status SerializeGrpcMessage(const Message& response, grpc::ByteBuffer& bytes);

}  // namespace minrisk::server
