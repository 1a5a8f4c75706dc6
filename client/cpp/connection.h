// The client's private implementation: the channel, and unary and streaming gRPC calls on it.
#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <typeindex>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cpp/client.h"
#include "client/cpp/request_id.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/support/sync_stream.h"

namespace minrisk {

// Each call takes a method of a generated stub.
class Client::Connection {
 public:
  using Deadline = std::chrono::system_clock::time_point;
  template <typename Stub, typename Request, typename Response>
  using UnaryMethod = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

  explicit Connection(ClientOptions options);

  // Makes an idempotent call, with retries. Generates a request_id if that field is empty.
  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> Call(UnaryMethod<Stub, Request, Response> method,
                                const Request& request) const {
    if constexpr (requires { request.request_id(); }) {
      if (request.request_id().empty()) {
        Request request_with_id = request;
        request_with_id.set_request_id(NewRequestId());
        return Call(method, request_with_id);
      }
    }
    const Deadline deadline = Deadline::clock::now() + options_.timeout;
    absl::StatusOr<Response> response;
    const auto attempt = [&] {
      return (response = CallWithDeadline(deadline, method, request)).status();
    };
    Retry(deadline, attempt).IgnoreError();
    return response;
  }

  // Makes a non-idempotent call, without retries.
  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> CallOnce(UnaryMethod<Stub, Request, Response> method,
                                    const Request& request) const {
    return CallWithDeadline(Deadline::clock::now() + options_.timeout, method, request);
  }

  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> ListAllPages(UnaryMethod<Stub, Request, Response> method,
                                        Request request = {}) const {
    Response merged;
    do {
      absl::StatusOr<Response> page = Call(method, request);
      if (!page.ok()) return page;
      request.set_page_token(std::exchange(*page->mutable_next_page_token(), ""));
      merged.MergeFrom(*page);
    } while (!request.page_token().empty());
    return merged;
  }

  // `fill` returns StatusOr<bool>: whether it wrote another message to its argument.
  template <typename Stub, typename Request, typename Response, typename Fill>
  absl::StatusOr<Response> SendStream(
      std::unique_ptr<grpc::ClientWriter<Request>> (Stub::*method)(grpc::ClientContext*, Response*),
      Fill fill) const {
    Response response;
    absl::StatusOr<bool> filled = true;
    absl::Status status = RunCall(Deadline::max(), [&](grpc::ClientContext& context) {
      const auto stream = (GetStub<Stub>().*method)(&context, &response);
      Request request;
      filled = fill(request);
      while (filled.value_or(false) && stream->Write(request)) filled = fill(request);
      if (filled.ok()) {
        stream->WritesDone();
      } else {
        context.TryCancel();
      }
      return stream->Finish();
    });
    if (!filled.ok()) return filled.status();
    if (!status.ok()) return status;
    return response;
  }

  template <typename Stub, typename Request, typename Response, typename Callback>
  absl::Status ReceiveStream(std::unique_ptr<grpc::ClientReader<Response>> (Stub::*method)(
                                 grpc::ClientContext*, const Request&),
                             const Request& request, Callback on_response) const {
    return RunCall(Deadline::max(), [&](grpc::ClientContext& context) {
      const auto stream = (GetStub<Stub>().*method)(&context, request);
      for (Response response; stream->Read(&response);) on_response(response);
      return stream->Finish();
    });
  }

  // Retries `attempt` with exponential backoff for a few seconds while the server is unavailable.
  absl::Status Retry(Deadline deadline, absl::FunctionRef<absl::Status()> attempt) const;

 private:
  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> CallWithDeadline(Deadline deadline,
                                            UnaryMethod<Stub, Request, Response> method,
                                            const Request& request) const {
    Response response;
    absl::Status status = RunCall(deadline, [&](grpc::ClientContext& context) {
      return (GetStub<Stub>().*method)(&context, request, &response);
    });
    if (!status.ok()) return status;
    return response;
  }

  // Creates the stub on first use.
  template <typename Stub>
  Stub& GetStub() const {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<void>& stub = stubs_[typeid(Stub)];
    if (stub == nullptr) stub = std::make_shared<Stub>(*channel_);
    return *static_cast<Stub*>(stub.get());
  }

  // If disconnected, waits for a connection until `wait_deadline`. Returns whether it waited.
  bool AwaitConnection(Deadline wait_deadline) const;

  // Runs `call` once, with the bearer token in its metadata.
  absl::Status RunCall(Deadline deadline,
                       absl::FunctionRef<grpc::Status(grpc::ClientContext&)> call) const;

  ClientOptions options_;
  absl::StatusOr<std::shared_ptr<grpc::Channel>> channel_;
  mutable std::atomic<bool> has_responded_ = false;
  mutable std::mutex mutex_;  // Guards stubs_.
  mutable std::map<std::type_index, std::shared_ptr<void>> stubs_;
};

}  // namespace minrisk
