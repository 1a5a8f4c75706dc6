// Adapts the typed functions of the service layer to ScrubbingIoMethods that record call metrics.
#pragma once

#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/base/status_macros.h"
#include "server/api/method.h"
#include "server/base/errors.h"
#include "server/base/limits.h"
#include "server/base/protos.h"

namespace minrisk::server {
namespace method_table_internal {

// The message type in a parameter or result type `T`, or void.
template <typename T>
struct RequestTraits {
  using Type = std::conditional_t<std::is_base_of_v<Message, T>, T, void>;
};
template <typename T>
struct RequestTraits<Source<T>> {
  using Type = T;
};
template <typename T>
struct ResponseTraits {
  using Type = void;
};
template <typename T>
struct ResponseTraits<Sink<T>> {
  using Type = T;
};
template <typename T>
struct ResponseTraits<absl::StatusOr<T>> {
  using Type = T;
};

template <typename First, typename... Rest>
auto FindFirstNonVoid() {
  if constexpr (std::is_void_v<First>) {
    return FindFirstNonVoid<Rest...>();
  } else {
    return std::type_identity<First>();
  }
}

template <typename... Types>
using FirstRequestType = decltype(FindFirstNonVoid<typename RequestTraits<Types>::Type...>())::type;
template <typename... Types>
using FirstResponseType =
    decltype(FindFirstNonVoid<typename ResponseTraits<Types>::Type...>())::type;

// Returns the argument for a parameter of type `Parameter`.
template <typename Parameter, typename Request>
const auto& SelectArgument(const CallContext& call, const Request& request,
                           const Source<Message>& receive, const Sink<Message>& send) {
  if constexpr (std::is_same_v<Parameter, Request>) {
    return request;
  } else if constexpr (std::is_same_v<Parameter, Caller>) {
    return call.caller;
  } else if constexpr (std::is_same_v<Parameter, Source<Request>>) {
    return receive;
  } else if constexpr (std::is_same_v<Parameter, absl::FunctionRef<absl::Status()>>) {
    return call.check_cancellation;
  } else {
    return send;
  }
}

}  // namespace method_table_internal

class MethodTable {
 public:
  explicit MethodTable(Metrics& metrics) : metrics_(metrics) {}

  // Adds a method handled by `service.HandleRequest(call, request, response, done)`.
  template <typename Request, typename Response, typename Service>
  MethodTable& AddUnary(v1::Role min_role, Service& service) {
    ApiMethod& method =
        AddMethod(Request::default_instance(), Response::default_instance(), min_role);
    method.async_handler = [&service, &metrics = *method.metrics](
                               const CallContext& call, const Message& request, Message& response,
                               DoneCallback done) {
      service.HandleRequest(call, static_cast<const Request&>(request),
                            static_cast<Response&>(response),
                            WrapWithMetrics(metrics, std::move(done)));
    };
    return *this;
  }

  // Like AddUnary, for a stream whose messages wrap such requests and fail independently.
  template <typename Request, typename Response, typename Service>
  void AddStreaming(v1::Role min_role, Service& service) {
    ApiMethod& method =
        AddMethod(Request::default_instance(), Response::default_instance(), min_role);
    method.async_handler = [&service, &metrics = *method.metrics](
                               const CallContext& call, const Message& message,
                               Message& response_message, DoneCallback done) {
      const auto& request = static_cast<const Request&>(message);
      auto& response = static_cast<Response&>(response_message);
      response.set_id(request.id());
      service.HandleRequest(
          call, request.request(), *response.mutable_response(),
          WrapWithMetrics(metrics, [&response, done = std::move(done)](const absl::Status& status) {
            if (!status.ok()) *response.mutable_error() = ToErrorProto(status);
            done(absl::OkStatus());
          }));
    };
  }

  // Adds a method handled by `function` of `service`. It takes a request or a Source, and returns a
  // response or takes a Sink. It may also take the Caller and Call::check_caller.
  template <typename Service, typename Result, typename... Parameters>
  MethodTable& AddBlocking(v1::Role min_role, Service& service,
                           Result (Service::*function)(Parameters...)) {
    return BindMethod<Result, std::decay_t<Parameters>...>(min_role,
                                                           std::bind_front(function, &service));
  }
  template <typename Service, typename Result, typename... Parameters>
  MethodTable& AddBlocking(v1::Role min_role, const Service& service,
                           Result (Service::*function)(Parameters...) const) {
    return BindMethod<Result, std::decay_t<Parameters>...>(min_role,
                                                           std::bind_front(function, &service));
  }

  // Raises the message size limit of the last added method to kMaxMessageBytes.
  void AllowLargeMessages() { methods_.back().max_message_bytes = kMaxMessageBytes; }

  const std::vector<ApiMethod>& methods() const { return methods_; }

 private:
  // Looks up the method descriptor by the type of `request`, in that type's proto file.
  ApiMethod& AddMethod(const Message& request, const Message& response, v1::Role min_role);

  template <typename Result, typename... Parameters, typename Function>
  MethodTable& BindMethod(v1::Role min_role, Function function) {
    using Request = method_table_internal::FirstRequestType<Parameters...>;
    using Response = method_table_internal::FirstResponseType<Result, Parameters...>;
    const auto handler = [function](const CallContext& call, Source<Message> receive,
                                    Sink<Message> send) -> absl::Status {
      Request request;
      if constexpr ((std::is_same_v<Parameters, Request> || ...)) {
        ASSIGN_OR_RETURN(const bool received, receive(request));
        if (!received) return absl::InvalidArgumentError("the call has no request. Send one.");
      }
      Result result = function(
          method_table_internal::SelectArgument<Parameters>(call, request, receive, send)...);
      if constexpr (std::is_same_v<Result, absl::Status>) {
        return result;
      } else {
        return result.ok() ? send(*result) : result.status();
      }
    };
    ApiMethod& method =
        AddMethod(Request::default_instance(), Response::default_instance(), min_role);
    method.blocking_handler = WrapWithMetrics(*method.metrics, handler);
    return *this;
  }

  static DoneCallback WrapWithMetrics(CallMetrics& metrics, DoneCallback done);
  static ApiMethod::BlockingHandler WrapWithMetrics(CallMetrics& metrics,
                                                    ApiMethod::BlockingHandler handler);

  Metrics& metrics_;
  std::vector<ApiMethod> methods_;
};

}  // namespace minrisk::server
