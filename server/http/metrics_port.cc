#include "server/http/metrics_port.h"

#include <functional>

#include "absl/strings/str_cat.h"
#include "prometheus/text_serializer.h"
#include "server/http/browser_requests.h"

namespace minrisk::server {
namespace {

void SendPlainText(HttpExchange& exchange, int status, absl::string_view text) {
  exchange.SendResponse({.status = status,
                         .content_type = "text/plain; charset=utf-8",
                         .headers = status == 405 ? "Allow: GET, HEAD\r\n" : "",
                         .body = absl::StrCat(text, "\n")},
                        nullptr);
}

}  // namespace

MetricsPort::MetricsPort(const std::atomic<bool>& ready)
    : ready_(ready), server_(std::bind_front(&MetricsPort::HandleRequest, this)) {}

absl::StatusOr<int> MetricsPort::OpenListener(const Address& address) {
  return server_.OpenListener({.flag = "--metrics-listen",
                               .address = address,
                               .tls = {},
                               .max_connections = kMaxConnections});
}

void MetricsPort::HandleRequest(const std::shared_ptr<HttpExchange>& exchange) {
  const absl::string_view path = exchange->path();
  if (const absl::Status access_status = RejectBrowserRequests(*exchange); !access_status.ok()) {
    SendPlainText(*exchange, 403, access_status.message());
  } else if (path != "/metrics" && path != "/healthz" && path != "/readyz") {
    SendPlainText(*exchange, 404, "this port serves only /metrics, /healthz and /readyz.");
  } else if (exchange->http_method() != "GET" && exchange->http_method() != "HEAD") {
    SendPlainText(*exchange, 405, "this port takes only GET.");
  } else if (path == "/readyz" && !ready_) {
    SendPlainText(*exchange, 503, "not ready");
  } else if (path != "/metrics") {
    SendPlainText(*exchange, 200, "ok");
  } else if (const absl::Status start_status = StartScrape(exchange); !start_status.ok()) {
    SendPlainText(*exchange, 503, start_status.message());
  }
}

absl::Status MetricsPort::StartScrape(const std::shared_ptr<HttpExchange>& exchange) {
  const Metrics* metrics = metrics_;
  if (metrics == nullptr) return absl::UnavailableError("the server is starting.");
  return scrapes_.StartTask([exchange, metrics] {
    exchange->SendResponse({.content_type = "text/plain; version=0.0.4; charset=utf-8",
                            .headers = "",
                            .body = prometheus::TextSerializer().Serialize(metrics->Collect())},
                           nullptr);
  });
}

}  // namespace minrisk::server
