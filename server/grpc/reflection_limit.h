#pragma once

#include <atomic>

#include "absl/strings/match.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/server_interceptor.h"
#include "server/base/limits.h"

namespace minrisk::server {

// Cancels reflection streams beyond kMaxReflectionStreams. They require no token, and each occupies
// a thread of the pool that runs the registry's calls.
class ReflectionLimit final : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  using Interceptor = grpc::experimental::Interceptor;

  Interceptor* CreateServerInterceptor(grpc::experimental::ServerRpcInfo* call) override {
    if (!absl::StartsWith(call->method(), "/grpc.reflection.")) return nullptr;
    return new StreamSlot(stream_count_, *call->server_context());
  }

 private:
  // Has the same lifetime as its stream.
  class StreamSlot final : public Interceptor {
   public:
    StreamSlot(std::atomic<int>& stream_count, grpc::ServerContextBase& context)
        : stream_count_(stream_count),
          context_(context),
          is_over_limit_(++stream_count > kMaxReflectionStreams) {}
    ~StreamSlot() override { --stream_count_; }

    void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
      using enum grpc::experimental::InterceptionHookPoints;
      if (is_over_limit_ && batch->QueryInterceptionHookPoint(POST_RECV_INITIAL_METADATA)) {
        context_.TryCancel();
      }
      batch->Proceed();
    }

   private:
    std::atomic<int>& stream_count_;
    grpc::ServerContextBase& context_;
    const bool is_over_limit_;
  };

  std::atomic<int> stream_count_ = 0;
};

}  // namespace minrisk::server
