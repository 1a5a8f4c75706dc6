#include "server/http/v2_routes.h"

#include <memory>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "server/base/json_text.h"
#include "server/http/json.h"
#include "server/http/v2_body.h"

namespace minrisk::server {
namespace {

constexpr absl::string_view kJsonLengthHeader = "Inference-Header-Content-Length";

// The model name and version in a path. Empty for a server-level method.
struct ModelTarget {
  std::string name;
  std::string version;
};

class RestCodec : public Codec {
 public:
  explicit RestCodec(ModelTarget target) : target_(std::move(target)) {}

  // In every model request, the first two fields are the name and the version.
  absl::Status ReadRequest(absl::string_view, Message& request) override {
    const google::protobuf::Descriptor& type = *request.GetDescriptor();
    if (type.field_count() == 0) return absl::OkStatus();
    request.GetReflection()->SetString(&request, type.field(0), target_.name);
    request.GetReflection()->SetString(&request, type.field(1), target_.version);
    return absl::OkStatus();
  }

  HttpResponse WriteResponse(const Message& response) const override {
    return MakeJsonResponse(WriteJson(response, Int64Format::kUnquoted));
  }

  std::string FormatError(const absl::Status& error) const override {
    return absl::StrCat(R"({"error":)", QuoteJsonString(error.message()), "}");
  }

 protected:
  const ModelTarget& target() const { return target_; }

 private:
  ModelTarget target_;
};

// Some clients read only the HTTP status. Others read either the "live" or the "ready" key.
template <typename Response>
class ReadyCodec final : public RestCodec {
 public:
  using RestCodec::RestCodec;

  HttpResponse WriteResponse(const Message& response) const override {
    const bool ready = static_cast<const Response&>(response).ready();
    const char* ready_literal = ready ? "true" : "false";
    const std::string first_member =
        target().name.empty() ? absl::StrCat(R"("live":)", ready_literal)
                              : absl::StrCat(R"("name":)", QuoteJsonString(target().name));
    HttpResponse http_response =
        MakeJsonResponse(absl::StrCat("{", first_member, R"(,"ready":)", ready_literal, "}"));
    if (!ready) http_response.status = 503;
    return http_response;
  }
};

class ConfigCodec final : public RestCodec {
 public:
  using RestCodec::RestCodec;

  HttpResponse WriteResponse(const Message& response) const override {
    return RestCodec::WriteResponse(
        static_cast<const oip::ModelConfigResponse&>(response).config());
  }
};

class InferCodec final : public RestCodec {
 public:
  InferCodec(ModelTarget target, absl::string_view json_length) : RestCodec(std::move(target)) {
    if (!json_length.empty() && !absl::SimpleAtoi(json_length, &json_bytes_)) json_bytes_ = 0;
  }

  absl::string_view ExtractJson(absl::string_view body) const override {
    return body.substr(0, json_bytes_);
  }

  absl::Status ReadRequest(absl::string_view body, Message& message) override {
    if (json_bytes_ != kAllJson && (json_bytes_ == 0 || json_bytes_ > body.size())) {
      return InvalidArgumentError("the header ", kJsonLengthHeader,
                                  " must be the size of the JSON at the start of the body.");
    }
    auto& request = static_cast<oip::ModelInferRequest&>(message);
    const absl::string_view json = ExtractJson(body);
    RETURN_IF_ERROR(ReadInferBody(json, body.substr(json.size()), request));
    request_ = &request;
    return RestCodec::ReadRequest(body, request);
  }

  HttpResponse WriteResponse(const Message& response) const override {
    InferBody body =
        WriteInferBody(*request_, static_cast<const oip::ModelInferResponse&>(response));
    if (!body.has_binary) return MakeJsonResponse(std::move(body.json));
    return {.content_type = "application/octet-stream",
            .headers = absl::StrCat(kJsonLengthHeader, ": ", body.json.size(), "\r\n"),
            .body = body.json + body.binary};
  }

 private:
  static constexpr size_t kAllJson = absl::string_view::npos;

  size_t json_bytes_ = kAllJson;
  const oip::ModelInferRequest* request_ = nullptr;  // Owned by the call.
};

template <typename CodecType = RestCodec, typename... Arguments>
Route MakeRoute(absl::string_view http_method, absl::string_view method, Arguments... arguments) {
  return {.package = "inference",
          .method = method,
          .http_method = http_method,
          .codec = std::make_unique<CodecType>(std::move(arguments)...)};
}

// Consumes `prefix` and the next segment from `path`. Returns the segment, or "" without `prefix`.
std::string ConsumePathSegment(absl::string_view prefix, absl::string_view& path) {
  if (!absl::ConsumePrefix(&path, prefix)) return "";
  const absl::string_view value = path.substr(0, path.find('/'));
  path.remove_prefix(value.size());
  // "@" is the only character of a reference that clients percent-encode.
  return absl::StrReplaceAll(value, {{"%40", "@"}});
}

}  // namespace

Route RouteOpenInference(const HttpExchange& exchange) {
  absl::string_view path = absl::StripSuffix(exchange.path(), "/");
  if (path == "/v2") return MakeRoute("GET", "ServerMetadata", ModelTarget());
  if (path == "/v2/health/live") return MakeRoute("GET", "ServerLive", ModelTarget());
  if (path == "/v2/health/ready") {
    return MakeRoute<ReadyCodec<oip::ServerReadyResponse>>("GET", "ServerReady", ModelTarget());
  }
  ModelTarget target;
  target.name = ConsumePathSegment("/v2/models/", path);
  target.version = ConsumePathSegment("/versions/", path);
  if (target.name.empty()) return MakeRoute("GET", "", target);
  if (path == "/infer") {
    return MakeRoute<InferCodec>("POST", "ModelInfer", target, exchange.header(kJsonLengthHeader));
  }
  if (path == "/ready")
    return MakeRoute<ReadyCodec<oip::ModelReadyResponse>>("GET", "ModelReady", target);
  if (path == "/config") return MakeRoute<ConfigCodec>("GET", "ModelConfig", target);
  return MakeRoute("GET", path.empty() ? "ModelMetadata" : "", target);
}

}  // namespace minrisk::server
