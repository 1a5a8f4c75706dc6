#pragma once

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "server/api/method.h"
#include "server/http/exchange.h"

namespace minrisk::server {

// Encodes and decodes one call's messages for an HTTP-based protocol.
class Codec {
 public:
  virtual ~Codec() = default;

  // Returns the JSON portion of `body`, whose parsed values can use far more memory than the text.
  virtual absl::string_view ExtractJson(absl::string_view body) const { return body; }

  virtual absl::Status ReadRequest(absl::string_view body, Message& request) = 0;
  virtual HttpResponse WriteResponse(const Message& response) const = 0;

  // Returns `error` as JSON.
  virtual std::string FormatError(const absl::Status& error) const = 0;

  // Returns the response for `error`, with the conventional HTTP status for its code.
  HttpResponse MakeErrorResponse(const absl::Status& error) const;
};

// The API method and codec that a request path maps to.
struct Route {
  absl::string_view package;
  absl::string_view method;  // May name a nonexistent method.
  absl::string_view http_method;
  std::unique_ptr<Codec> codec;
};

HttpResponse MakeJsonResponse(std::string json);

}  // namespace minrisk::server
