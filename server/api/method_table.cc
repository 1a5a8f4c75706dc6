#include "server/api/method_table.h"

#include <stdexcept>
#include <string>

namespace minrisk::server {
namespace {

const google::protobuf::MethodDescriptor* FindMethodByRequestType(
    const google::protobuf::Descriptor* request) {
  for (int s = 0; s < request->file()->service_count(); ++s) {
    const google::protobuf::ServiceDescriptor* service = request->file()->service(s);
    for (int m = 0; m < service->method_count(); ++m) {
      if (service->method(m)->input_type() == request) return service->method(m);
    }
  }
  throw std::logic_error("no method has the request type " + std::string(request->full_name()));
}

}  // namespace

ApiMethod& MethodTable::AddMethod(const Message& request, const Message& response,
                                  v1::Role min_role) {
  ApiMethod& method = methods_.emplace_back();
  method.descriptor = FindMethodByRequestType(request.GetDescriptor());
  method.request_prototype = &request;
  method.response_prototype = &response;
  method.min_role = min_role;
  method.max_message_bytes = kMaxSmallMessageBytes;
  method.metrics = &metrics_.GetCallMetrics(std::string(method.descriptor->name()));
  return method;
}

DoneCallback MethodTable::WrapWithMetrics(CallMetrics& metrics, DoneCallback done) {
  return [&metrics, done = std::move(done),
          start = CallMetrics::Clock::now()](const absl::Status& status) {
    metrics.RecordCall(status.code(), start);
    done(status);
  };
}

ApiMethod::BlockingHandler MethodTable::WrapWithMetrics(CallMetrics& metrics,
                                                        ApiMethod::BlockingHandler handler) {
  return [&metrics, handler = std::move(handler)](const CallContext& call, Source<Message> receive,
                                                  Sink<Message> send) {
    const auto start = CallMetrics::Clock::now();
    absl::Status status = CatchExceptions([&] { return handler(call, receive, send); });
    metrics.RecordCall(status.code(), start);
    return status;
  };
}

}  // namespace minrisk::server
