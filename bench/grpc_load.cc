// Calls one gRPC method over one loopback connection, cycling through a file's messages. It
// neither builds nor parses them, so its overhead is equal for all servers. Exits if a call fails.
//
//   grpc-load 127.0.0.1:PORT METHOD MESSAGES CALLS MODE N TOKEN
//
// MESSAGES holds messages, each prefixed by its length as a native-endian uint32. MODE is
//   unary    keep N calls in flight
//   stream   on one stream, repeatedly send a batch of N messages and read their responses
//   rate     start N calls per second (open loop), and print each call's latency in microseconds
//            from its scheduled start time
// TOKEN, unless it is empty, is sent with each call.

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "bench/harness.h"

namespace minrisk::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kTimeout = std::chrono::minutes(1);

std::vector<grpc::ByteBuffer> ReadMessages(const char* path) {
  std::vector<grpc::ByteBuffer> messages;
  std::ifstream file(path, std::ios::binary);
  for (uint32_t size = 0; file.read(reinterpret_cast<char*>(&size), sizeof size);) {
    std::string bytes(size, '\0');
    file.read(bytes.data(), size);
    const grpc::Slice slice(bytes);
    messages.emplace_back(&slice, 1);
  }
  if (messages.empty()) ExitWithError(std::string(path) + " has no messages.");
  return messages;
}

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address) {
  if (!address.starts_with("127.0.0.1:")) ExitWithError("The address must be 127.0.0.1:PORT.");
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  auto channel = grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
  if (!channel->WaitForConnected(std::chrono::system_clock::now() + kTimeout)) {
    ExitWithError("Cannot connect to " + address);
  }
  return channel;
}

class LoadGenerator {
 public:
  LoadGenerator(const std::string& address, std::string method, const char* messages,
                int call_count, std::string token)
      : stub_(OpenChannel(address)),
        method_(std::move(method)),
        messages_(ReadMessages(messages)),
        call_count_(call_count),
        token_(std::move(token)) {}

  void RunUnaryCalls(int max_in_flight) {
    while (sent_count_ < std::min(max_in_flight, call_count_)) StartUnaryCall({});
    for (int finished = 0; finished < call_count_; ++finished) {
      FinishCall(AwaitEvent());
      if (sent_count_ < call_count_) StartUnaryCall({});
    }
  }

  // Busy-waits, since gRPC's timers have millisecond resolution.
  void RunAtFixedRate(int calls_per_second) {
    const auto interval = Clock::duration(std::chrono::seconds(1)) / calls_per_second;
    std::vector<std::chrono::duration<double, std::micro>> latencies;
    latencies.reserve(call_count_);
    for (Clock::time_point scheduled_time = Clock::now(); std::ssize(latencies) < call_count_;) {
      if (sent_count_ < call_count_ && Clock::now() >= scheduled_time) {
        StartUnaryCall(scheduled_time);
        scheduled_time += interval;
      }
      if (void* tag = PollEvent(std::chrono::system_clock::time_point())) {
        const Clock::time_point response_time = Clock::now();
        latencies.emplace_back(response_time - FinishCall(tag));
      }
    }
    for (const auto latency : latencies) std::cout << latency.count() << '\n';
  }

  void RunStream(int max_in_flight) {
    grpc::ClientContext context;
    AddAuthorization(context);
    const auto stream = stub_.PrepareCall(&context, method_, &queue_);
    stream->StartCall(this);
    AwaitEvent();
    grpc::ByteBuffer response;
    while (sent_count_ < call_count_) {
      const int batch_size = std::min(max_in_flight, call_count_ - sent_count_);
      for (int remaining = batch_size; remaining > 0; --remaining) {
        grpc::WriteOptions options;
        if (remaining > 1) options.set_buffer_hint();
        stream->Write(GetNextMessage(), options, this);
        AwaitEvent();
      }
      for (int remaining = batch_size; remaining > 0; --remaining) {
        stream->Read(&response, this);
        AwaitEvent();
      }
    }
    stream->WritesDone(this);
    AwaitEvent();
    grpc::Status status;
    stream->Finish(&status, this);
    AwaitEvent();
    if (!status.ok()) ExitWithError(status.error_message());
  }

 private:
  struct PendingCall {
    Clock::time_point scheduled_time;
    grpc::ClientContext context;
    std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
    grpc::ByteBuffer response;
    grpc::Status status;
  };

  const grpc::ByteBuffer& GetNextMessage() { return messages_[sent_count_++ % messages_.size()]; }

  void AddAuthorization(grpc::ClientContext& context) const {
    if (!token_.empty()) context.AddMetadata("authorization", "Bearer " + token_);
  }

  // The queue owns the call until FinishCall receives its tag.
  void StartUnaryCall(Clock::time_point scheduled_time) {
    auto* call = new PendingCall;
    call->scheduled_time = scheduled_time;
    AddAuthorization(call->context);
    call->reader = stub_.PrepareUnaryCall(&call->context, method_, GetNextMessage(), &queue_);
    call->reader->StartCall();
    call->reader->Finish(&call->response, &call->status, call);
  }

  // Returns the call's scheduled start time.
  static Clock::time_point FinishCall(void* tag) {
    const std::unique_ptr<PendingCall> call(static_cast<PendingCall*>(tag));
    if (!call->status.ok()) ExitWithError(call->status.error_message());
    return call->scheduled_time;
  }

  // Returns the tag of the next completed operation, or null if none completes by `deadline`.
  void* PollEvent(std::chrono::system_clock::time_point deadline) {
    if (std::chrono::system_clock::now() > deadline_) ExitWithError("The calls timed out.");
    void* tag = nullptr;
    bool ok = false;
    if (queue_.AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::GOT_EVENT) return nullptr;
    if (!ok) ExitWithError("The server ended the stream.");
    return tag;
  }

  void* AwaitEvent() {
    void* tag = nullptr;
    while (tag == nullptr) tag = PollEvent(deadline_);
    return tag;
  }

  grpc::GenericStub stub_;
  grpc::CompletionQueue queue_;
  const std::string method_;
  const std::vector<grpc::ByteBuffer> messages_;
  const int call_count_;
  const std::string token_;
  const std::chrono::system_clock::time_point deadline_ =
      std::chrono::system_clock::now() + kTimeout;
  int sent_count_ = 0;
};

}  // namespace
}  // namespace minrisk::bench

int main(int argc, char** argv) {
  namespace bench = minrisk::bench;
  if (argc != 8)
    bench::ExitWithError("Usage: grpc-load ADDRESS METHOD MESSAGES CALLS MODE N TOKEN");
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);  // As in minrisk-server.
  bench::LoadGenerator load(argv[1], argv[2], argv[3], std::stoi(argv[4]), argv[7]);
  const std::string mode = argv[5];
  const int n = std::stoi(argv[6]);
  if (mode == "unary") {
    load.RunUnaryCalls(n);
  } else if (mode == "stream") {
    load.RunStream(n);
  } else if (mode == "rate") {
    load.RunAtFixedRate(n);
  } else {
    bench::ExitWithError("The mode must be unary, stream or rate.");
  }
  std::cout.flush();
  std::_Exit(EXIT_SUCCESS);  // gRPC's teardown can take seconds.
}
