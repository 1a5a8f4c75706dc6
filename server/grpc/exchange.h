#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "core/base/status_macros.h"
#include "google/protobuf/arena.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "server/base/errors.h"
#include "server/grpc/wire.h"

namespace minrisk::server {

// One request and its response, in serialized and parsed form. Both messages are on one arena,
// whose first block fits a typical row and its response.
class GrpcExchange {
 public:
  grpc::ByteBuffer& request_bytes() { return request_bytes_; }
  grpc::ByteBuffer& response_bytes() { return response_bytes_; }

  // Handles request_bytes(), writes response_bytes(), and calls `done` on an arbitrary thread.
  template <typename OnDone>
  void HandleRequest(const AdmissionController& admission, const ApiMethod& method,
                     const grpc::ServerContextBase& context, OnDone done) {
    const absl::Status prepare_status =
        CatchExceptions([&] { return PrepareCall(admission, method, context); });
    if (!prepare_status.ok()) {
      done(prepare_status);
      return;
    }
    method.async_handler(call_, *request_, *response_, [this, done](const absl::Status& status) {
      done(status.ok() ? CatchExceptions([&] { return SerializeResponse(); }) : status);
    });
  }

 private:
  static constexpr size_t kFirstBlockBytes = 8192;

  absl::Status PrepareCall(const AdmissionController& admission, const ApiMethod& method,
                           const grpc::ServerContextBase& context) {
    ASSIGN_OR_RETURN(call_, AdmitGrpcCall(admission, method, context));
    call_.reservation = &reservation_;
    request_ = method.request_prototype->New(&arena_);
    response_ = method.response_prototype->New(&arena_);
    ASSIGN_OR_RETURN(reservation_, ParseGrpcMessage(admission, method, request_bytes_, *request_));
    return absl::OkStatus();
  }

  // A small request can have a large response, which stays in memory until the client has read it.
  absl::Status SerializeResponse() {
    RETURN_IF_ERROR(SerializeGrpcMessage(*response_, response_bytes_));
    return reservation_.GrowToBytes(
        static_cast<int64_t>(arena_.SpaceAllocated() + response_bytes_.Length()));
  }

  MemoryBudget::Reservation reservation_;
  grpc::ByteBuffer request_bytes_;
  grpc::ByteBuffer response_bytes_;
  CallContext call_;
  alignas(std::max_align_t) std::array<char, kFirstBlockBytes> arena_block_;
  google::protobuf::Arena arena_{arena_block_.data(), arena_block_.size()};
  Message* request_ = nullptr;
  Message* response_ = nullptr;
};

}  // namespace minrisk::server
