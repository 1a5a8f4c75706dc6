// The library-independent interface for HTTP handlers.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace minrisk::server {

// An HTTP response, or one chunk of a response.
struct HttpResponse {
  int status = 200;
  absl::string_view content_type = "application/json";
  std::string headers;  // Extra header lines, each ending in CRLF. Never user input.
  std::string body;
  bool has_more = false;  // More chunks follow, of which only `body` and `has_more` are read.
};

// One request and its response. Any thread may use it, one operation at a time, until the last
// chunk of the response is sent. No method blocks.
class HttpExchange {
 public:
  // Runs on the connection's thread, so it must not block.
  using Callback = std::function<void(const absl::Status&)>;

  virtual ~HttpExchange() = default;

  virtual absl::string_view http_method() const = 0;
  virtual absl::string_view path() const = 0;                          // Without the query.
  virtual absl::string_view header(absl::string_view name) const = 0;  // Empty if absent.
  virtual uint64_t content_length() const = 0;                         // 0 for a chunked body.

  // Whether the request arrived on a loopback listener without TLS.
  virtual bool is_plaintext_loopback() const = 0;

  // The received, unconsumed body bytes. Only ReceiveBodyChunk reads beyond the header buffer.
  virtual absl::string_view buffered_body() const = 0;
  virtual bool is_body_complete() const = 0;
  virtual void ConsumeBody(size_t bytes) = 0;
  virtual void ReceiveBodyChunk(Callback callback) = 0;  // Requires !is_body_complete().

  // `callback` may be null. If the request body is incomplete, the connection closes afterwards.
  virtual void SendResponse(HttpResponse http_response, Callback callback) = 0;

  // Returns Cancelled once the client has disconnected, but not after a half-close. Distinguishing
  // the two takes a round trip, so only a later call reports it. Thread-safe.
  virtual absl::Status CheckClientConnected() = 0;
};

// Called for each request once its headers have arrived, on a thread that must not block.
using HttpHandler = std::function<void(const std::shared_ptr<HttpExchange>&)>;

}  // namespace minrisk::server
