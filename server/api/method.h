#pragma once

#include <functional>

#include "absl/status/status.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "minrisk/v1/access.pb.h"
#include "server/access/call.h"
#include "server/base/streams.h"
#include "server/observability/metrics.h"

namespace minrisk::server {

using Message = google::protobuf::Message;

// A transport-independent API method. It has either `async_handler` or `blocking_handler`.
struct ApiMethod {
  const google::protobuf::MethodDescriptor* descriptor = nullptr;
  const Message* request_prototype = nullptr;
  const Message* response_prototype = nullptr;
  v1::Role min_role = v1::ROLE_ADMIN;  // ROLE_UNSPECIFIED requires no token.
  int64_t max_message_bytes = 0;
  CallMetrics* metrics = nullptr;

  // Handles one request, or one message of a stream. Never blocks or throws.
  std::function<void(const CallContext&, const Message& request, Message& response, DoneCallback)>
      async_handler;
  // Handles a whole call, unary or streaming, on a thread that may block. Never throws.
  using BlockingHandler =
      std::function<absl::Status(const CallContext&, Source<Message>, Sink<Message>)>;
  BlockingHandler blocking_handler;
};

}  // namespace minrisk::server
