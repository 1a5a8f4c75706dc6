#pragma once

#include <memory>
#include <span>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/api/admission_controller.h"
#include "server/api/method.h"
#include "server/base/limits.h"
#include "server/http/call_threads.h"
#include "server/http/exchange.h"

namespace minrisk::server {

// An HttpHandler for the method table: POST /v1/NAME for each method of minrisk.v1, in protobuf's
// JSON mapping, and the Open Inference Protocol under /v2.
class HttpApi {
 public:
  // `admission` and `methods` must outlive this object.
  HttpApi(const AdmissionController& admission, std::span<const ApiMethod> methods);

  void operator()(const std::shared_ptr<HttpExchange>& exchange);

 private:
  // Returns null if `package` has no method `name`.
  const ApiMethod* FindMethod(absl::string_view package, absl::string_view name) const;
  absl::Status UnknownPathError(absl::string_view path) const;

  const AdmissionController& admission_;
  absl::flat_hash_map<std::string, const ApiMethod*> methods_;  // Keyed by unique method name.
  CallThreads threads_{kMaxManagementThreads};
};

}  // namespace minrisk::server
