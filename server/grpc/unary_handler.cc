#include "grpcpp/support/message_allocator.h"
#include "grpcpp/support/server_callback.h"
#include "server/grpc/exchange.h"
#include "server/grpc/handlers.h"

// This header depends on the includes above.
#include "grpcpp/impl/codegen/server_callback_handlers.h"

namespace minrisk::server {
namespace {

using grpc::ByteBuffer;

// Owns a call's exchange until its response has been sent.
class ExchangeHolder final : public grpc::MessageHolder<ByteBuffer, ByteBuffer> {
 public:
  ExchangeHolder() {
    set_request(&exchange_.request_bytes());
    set_response(&exchange_.response_bytes());
  }

  GrpcExchange& exchange() { return exchange_; }
  void Release() override { delete this; }

 private:
  GrpcExchange exchange_;
};

class ExchangeAllocator final : public grpc::MessageAllocator<ByteBuffer, ByteBuffer> {
 public:
  ExchangeHolder* AllocateMessages() override { return new ExchangeHolder; }
};

}  // namespace

Handler MakeUnaryHandler(const AdmissionController& admission, const ApiMethod& method) {
  auto handler = std::make_unique<grpc::internal::CallbackUnaryHandler<ByteBuffer, ByteBuffer>>(
      [&](grpc::CallbackServerContext* context, const ByteBuffer*, ByteBuffer*) {
        grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
        static_cast<ExchangeHolder*>(context->GetRpcAllocatorState())
            ->exchange()
            .HandleRequest(admission, method, *context, [reactor](const absl::Status& status) {
              reactor->Finish(ToGrpcStatus(status));
            });
        return reactor;
      });
  static ExchangeAllocator allocator;
  handler->SetMessageAllocator(&allocator);
  return handler;
}

}  // namespace minrisk::server
