#pragma once

#include <atomic>
#include <memory>

#include "absl/status/statusor.h"
#include "server/http/call_threads.h"
#include "server/http/http_server.h"
#include "server/observability/metrics.h"

namespace minrisk::server {

// Serves only GET /metrics, /healthz and /readyz, without authentication. A probe never accesses
// storage or blocks on a scrape.
class MetricsPort {
 public:
  // /readyz reports `ready`, which must outlive this object.
  explicit MetricsPort(const std::atomic<bool>& ready);

  absl::StatusOr<int> OpenListener(const Address& address);

  // /metrics is unavailable until this is called. `metrics` and its sources must live until
  // CloseListener.
  void ExposeMetrics(const Metrics& metrics) { metrics_ = &metrics; }
  void CloseListener() { server_.DrainCalls({}); }

 private:
  static constexpr size_t kMaxScrapes = 8;
  static constexpr size_t kMaxConnections = 256;

  void HandleRequest(const std::shared_ptr<HttpExchange>& exchange);
  absl::Status StartScrape(const std::shared_ptr<HttpExchange>& exchange);

  const std::atomic<bool>& ready_;
  std::atomic<const Metrics*> metrics_ = nullptr;
  CallThreads scrapes_{kMaxScrapes};
  HttpServer server_;
};

}  // namespace minrisk::server
