#include "server/http/http_api.h"

#include <stdexcept>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "core/base/errors.h"
#include "server/api/rpc_status.h"
#include "server/http/browser_requests.h"
#include "server/http/http_call.h"
#include "server/http/json.h"
#include "server/http/v2_routes.h"

namespace minrisk::server {
namespace {

constexpr absl::string_view kPackage = "minrisk.v1";
constexpr absl::string_view kPrefix = "/v1/";

class JsonCodec final : public Codec {
 public:
  absl::Status ReadRequest(absl::string_view body, Message& request) override {
    return body.empty() ? absl::OkStatus() : ReadJson(body, request);
  }
  HttpResponse WriteResponse(const Message& response) const override {
    return MakeJsonResponse(WriteJson(response));
  }
  std::string FormatError(const absl::Status& error) const override {
    return WriteJson(ToRpcStatus(error));
  }
};

Route RouteNativeCall(absl::string_view path) {
  return {.package = kPackage,
          .method = absl::StartsWith(path, kPrefix) ? path.substr(kPrefix.size()) : "",
          .http_method = "POST",
          .codec = std::make_unique<JsonCodec>()};
}

absl::Status CheckServable(const ApiMethod& method, const HttpExchange& exchange) {
  if (method.descriptor->client_streaming() && method.descriptor->server_streaming()) {
    return absl::UnimplementedError(
        absl::StrCat(method.descriptor->name(),
                     " streams both ways, which only gRPC can. Over HTTP, send a batch, or one row"
                     " after another on a connection that stays open."));
  }
  const absl::string_view encoding = exchange.header("Content-Encoding");
  if (encoding.empty() || encoding == "identity") return absl::OkStatus();
  return InvalidArgumentError("the body is encoded as ", QuoteText(encoding),
                              ". Send it uncompressed.");
}

}  // namespace

HttpApi::HttpApi(const AdmissionController& admission, std::span<const ApiMethod> methods)
    : admission_(admission) {
  for (const ApiMethod& method : methods) {
    const std::string name(method.descriptor->name());
    if (!methods_.emplace(name, &method).second) throw std::logic_error("duplicate method " + name);
  }
}

void HttpApi::operator()(const std::shared_ptr<HttpExchange>& exchange) {
  const absl::string_view path = exchange->path();
  Route route =
      absl::StartsWith(path, "/v2") ? RouteOpenInference(*exchange) : RouteNativeCall(path);
  const ApiMethod* method = FindMethod(route.package, route.method);
  absl::Status status = RejectBrowserRequests(*exchange);
  if (status.ok()) status = method ? CheckServable(*method, *exchange) : UnknownPathError(path);
  if (!status.ok()) {
    exchange->SendResponse(route.codec->MakeErrorResponse(status), nullptr);
  } else if (exchange->http_method() != route.http_method) {
    HttpResponse http_response = route.codec->MakeErrorResponse(
        InvalidArgumentError(QuoteText(path), " takes only ", route.http_method, "."));
    http_response.status = 405;
    http_response.headers = absl::StrCat("Allow: ", route.http_method, "\r\n");
    exchange->SendResponse(std::move(http_response), nullptr);
  } else {
    StartCall(admission_, *method, threads_, exchange, std::move(route.codec));
  }
}

const ApiMethod* HttpApi::FindMethod(absl::string_view package, absl::string_view name) const {
  const auto found = methods_.find(name);
  if (found == methods_.end()) return nullptr;
  return found->second->descriptor->file()->package() == package ? found->second : nullptr;
}

absl::Status HttpApi::UnknownPathError(absl::string_view path) const {
  std::vector<std::string> paths;
  for (const auto& [name, method] : methods_) {
    if (FindMethod(kPackage, name)) paths.push_back(absl::StrCat(kPrefix, name));
  }
  return NotFoundError(
      "there is nothing at ", QuoteText(path),
      ". A call is POST /v1/NAME, or one of the Open Inference Protocol under /v2.",
      FormatSpellingHint(path, paths));
}

}  // namespace minrisk::server
