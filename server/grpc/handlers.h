// gRPC handlers for a ApiMethod. `admission` and `method` must outlive the handler.
//
// The handlers receive serialized bytes, so that a request is parsed only after the call is
// admitted and its memory is reserved.
#pragma once

#include <memory>

#include "grpcpp/impl/rpc_service_method.h"
#include "server/api/admission_controller.h"
#include "server/api/method.h"

namespace minrisk::server {

using Handler = std::unique_ptr<grpc::internal::MethodHandler>;

// For ApiMethod::async_handler. These use the callback API, whose threads must never block.
Handler MakeUnaryHandler(const AdmissionController& admission, const ApiMethod& method);
Handler MakeStreamHandler(const AdmissionController& admission, const ApiMethod& method);

// For ApiMethod::blocking_handler. Uses the synchronous API, which runs each call on its own
// thread. Each such method is registered as bidirectional streaming, which has the same wire
// format.
Handler MakeBlockingHandler(const AdmissionController& admission, const ApiMethod& method);

}  // namespace minrisk::server
