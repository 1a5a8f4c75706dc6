#include <deque>
#include <mutex>
#include <optional>

#include "grpc/grpc.h"
#include "grpcpp/support/server_callback.h"
#include "server/grpc/exchange.h"
#include "server/grpc/handlers.h"

// This header depends on the includes above.
#include "grpcpp/impl/codegen/server_callback_handlers.h"

namespace minrisk::server {
namespace {

using grpc::ByteBuffer;

// Responds to a stream's messages in order. Reading ahead batches system calls and commits. It is
// limited to kMaxReadAhead messages, so that flow control throttles a client that never reads.
class StreamReactor final : public grpc::ServerBidiReactor<ByteBuffer, ByteBuffer> {
 public:
  StreamReactor(const AdmissionController& admission, const ApiMethod& method,
                grpc::CallbackServerContext& context)
      : admission_(admission), method_(method), context_(context) {
    UpdateState([&] {
      if (const auto call = AdmitGrpcCall(admission, method, context); !call.ok())
        final_status_ = call.status();
      // A write that carried the initial metadata could not be buffered.
      if (!final_status_) StartSendInitialMetadata();
    });
  }

  void OnReadDone(bool ok) override {
    PendingMessage* pending = nullptr;
    UpdateState([&] {
      reading_ = false;
      if (!ok && !final_status_) final_status_ = absl::OkStatus();
      if (final_status_) return;
      pending = &pending_messages_.emplace_back();
      pending->exchange.request_bytes().Swap(&read_buffer_);
    });
    if (pending == nullptr) return;
    pending->exchange.HandleRequest(admission_, method_, context_,
                                    [this, pending](const absl::Status& status) {
                                      UpdateState([&] { pending->result = status; });
                                    });
  }

  void OnWriteDone(bool ok) override {
    UpdateState([&] {
      writer_state_ = WriterState::kIdle;
      pending_messages_.pop_front();
      if (!ok) final_status_ = absl::CancelledError();
    });
  }

  void OnDone() override { delete this; }

 private:
  static constexpr size_t kMaxReadAhead = 32;

  // gRPC buffers a write only if given a hint that another follows. So before writing a single
  // response, the writer pauses to let the read of an already received message complete.
  enum class WriterState { kIdle, kPausing, kPaused, kWriting, kFinished };

  struct PendingMessage {
    PendingMessage() {}  // NOLINT(modernize-use-equals-default): that would zero the arena's block.
    GrpcExchange exchange;
    std::optional<absl::Status> result;
  };

  // An empty batch of operations, whose callback runs after those of already completed operations.
  struct EmptyBatch : grpc_completion_queue_functor {
    explicit EmptyBatch(StreamReactor* owner) : grpc_completion_queue_functor(), stream(owner) {
      functor_run = [](grpc_completion_queue_functor* functor, int /*ok*/) {
        StreamReactor* reactor = static_cast<EmptyBatch*>(functor)->stream;
        reactor->UpdateState([&] { reactor->writer_state_ = WriterState::kPaused; });
      };
    }
    StreamReactor* stream;
  };

  // Runs `update` under the lock, then starts any read, write or finish that is ready.
  template <typename Update>
  void UpdateState(const Update& update) {
    std::unique_lock lock(mutex_);
    update();
    if (!final_status_ && pending_messages_.size() < kMaxReadAhead &&
        !std::exchange(reading_, true)) {
      StartRead(&read_buffer_);
    }
    WriteNextResponse();
    if (final_status_ && pending_messages_.empty() &&
        std::exchange(writer_state_, WriterState::kFinished) != WriterState::kFinished) {
      const grpc::Status status = ToGrpcStatus(*final_status_);
      lock.unlock();  // Finishing may destroy the mutex.
      Finish(status);
    }
  }

  // A message rejected before its handler runs ends the stream, and later responses are dropped.
  void WriteNextResponse() {
    while ((writer_state_ == WriterState::kIdle || writer_state_ == WriterState::kPaused) &&
           !pending_messages_.empty()) {
      const std::optional<absl::Status>& result = pending_messages_.front().result;
      if (!result) return;
      if (final_status_.value_or(absl::OkStatus()).ok() && !result->ok()) final_status_ = *result;
      if (final_status_ && !final_status_->ok()) {
        pending_messages_.pop_front();
        continue;
      }
      grpc::WriteOptions options;
      if (pending_messages_.size() > 1 && pending_messages_[1].result) {
        options.set_buffer_hint();
      } else if (writer_state_ == WriterState::kIdle) {
        writer_state_ = WriterState::kPausing;
        grpc_call_start_batch(context_.c_call(), nullptr, 0, &empty_batch_, nullptr);
        return;
      }
      writer_state_ = WriterState::kWriting;
      StartWrite(&pending_messages_.front().exchange.response_bytes(), options);
    }
  }

  const AdmissionController& admission_;
  const ApiMethod& method_;
  grpc::CallbackServerContext& context_;
  EmptyBatch empty_batch_{this};
  std::mutex mutex_;  // Guards the members below.
  ByteBuffer read_buffer_;
  std::deque<PendingMessage> pending_messages_;
  std::optional<absl::Status> final_status_;  // Set when reading stops.
  bool reading_ = false;
  WriterState writer_state_ = WriterState::kIdle;
};

}  // namespace

Handler MakeStreamHandler(const AdmissionController& admission, const ApiMethod& method) {
  return std::make_unique<grpc::internal::CallbackBidiHandler<ByteBuffer, ByteBuffer>>(
      [&](grpc::CallbackServerContext* context) {
        return new StreamReactor(admission, method, *context);
      });
}

}  // namespace minrisk::server
