// A no-op baseline for minrisk-server: Decide and PredictBatch parse their request and respond
// with an empty message, through the same callback API and on the same kind of arena. Logs its
// loopback address as the server does, and serves until it is killed.

#include <grpcpp/grpcpp.h>

#include <iostream>

#include "absl/synchronization/mutex.h"
#include "bench/arena_allocator.h"
#include "minrisk/v1/inference.grpc.pb.h"
#include "server/base/allocator.h"

namespace minrisk::bench {
namespace {

class EmptyService final : public v1::InferenceService::CallbackService {
 public:
  EmptyService() {
    SetMessageAllocatorFor_Decide(&row_allocator_);
    SetMessageAllocatorFor_PredictBatch(&batch_allocator_);
  }

  grpc::ServerUnaryReactor* Decide(grpc::CallbackServerContext* context, const v1::DecideRequest*,
                                   v1::DecideResponse*) override {
    return FinishCall(*context);
  }

  grpc::ServerUnaryReactor* PredictBatch(grpc::CallbackServerContext* context,
                                         const v1::PredictBatchRequest*,
                                         v1::PredictBatchResponse*) override {
    return FinishCall(*context);
  }

 private:
  static grpc::ServerUnaryReactor* FinishCall(grpc::CallbackServerContext& context) {
    grpc::ServerUnaryReactor* reactor = context.DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }

  ArenaMessageAllocator<v1::DecideRequest, v1::DecideResponse> row_allocator_;
  ArenaMessageAllocator<v1::PredictBatchRequest, v1::PredictBatchResponse> batch_allocator_;
};

}  // namespace
}  // namespace minrisk::bench

int main() {
  // The same process settings as minrisk-server.
  minrisk::server::SetMallocThresholds();
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  minrisk::bench::EmptyService service;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&service)
                          .BuildAndStart();
  std::cerr << R"({"event":"listening","address":"127.0.0.1:)" << port << "\"}\n";
  server->Wait();
}
