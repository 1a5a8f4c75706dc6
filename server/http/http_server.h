#pragma once

#include <chrono>
#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "server/access/certificates.h"
#include "server/base/address.h"
#include "server/base/limits.h"
#include "server/http/exchange.h"

namespace minrisk::server {

// Serves HTTP/1.1 on event loop threads, which never block on a client.
class HttpServer {
 public:
  struct ListenOptions {
    absl::string_view flag;  // The flag that set `address`, for error messages.
    Address address;
    Certificates tls;  // File paths, reloaded every second. Empty disables TLS.
    std::chrono::seconds max_connection_age = std::chrono::hours(1);
    std::chrono::seconds idle_timeout{kStallTimeoutSeconds};  // Between requests.
    size_t max_connections = 0;
    int thread_count = 1;
  };

  explicit HttpServer(HttpHandler handler);
  ~HttpServer();  // Drains with no grace period.

  // Starts serving. Returns the bound port, or MakeUnavailableFailure if the address cannot be
  // bound.
  absl::StatusOr<int> OpenListener(const ListenOptions& options);

  // Sets the number of threads that new connections are distributed over.
  void SetThreadCount(int thread_count);

  // Closes each connection after its next response, so that clients reconnect without an error.
  void DisableKeepAlive();

  // Stops accepting requests and waits until every exchange is released. Connections still open at
  // `deadline` are shut down.
  void DrainCalls(std::chrono::system_clock::time_point deadline);

 private:
  class Listener;

  HttpHandler handler_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace minrisk::server
