#pragma once

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/errors.h"
#include "server/base/address.h"
#include "server/http/exchange.h"

namespace minrisk::server {

// Returns PermissionDenied for browser requests that lack the Origin header, which
// AdmissionController rejects: a cross-site GET, or a DNS rebinding request to loopback.
inline absl::Status RejectBrowserRequests(const HttpExchange& exchange) {
  if (exchange.header("Sec-Fetch-Site") == "cross-site") {
    return absl::PermissionDeniedError(
        "web pages may not call this server. Call it from a backend.");
  }
  absl::string_view host = exchange.header("Host");
  if (!exchange.is_plaintext_loopback() || host.empty()) return absl::OkStatus();
  if (!absl::EndsWith(host, "]")) host = host.substr(0, host.rfind(':'));
  if (Address{.host = absl::AsciiStrToLower(host)}.IsLoopback()) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("the Host header names ", QuoteText(host),
                   ", but this server is on loopback. Call it as localhost or 127.0.0.1."));
}

}  // namespace minrisk::server
