#include "server/api_ports.h"

#include <functional>
#include <thread>

#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "server/base/limits.h"
#include "server/base/resources.h"

namespace minrisk::server {
namespace {

// A non-loopback address requires both authentication and TLS, unless `options.insecure` is set.
absl::StatusOr<Address> ParseSecureAddress(absl::string_view flag, const std::string& text,
                                           const ServerOptions& options) {
  ASSIGN_OR_RETURN(Address address, Address::ParseFlag(flag, text));
  const bool has_tls = !options.tls.chain.empty();
  const bool has_tokens = !options.admin_token_file.empty();
  if (address.IsLoopback() || options.insecure || (has_tls && has_tokens)) return address;
  return InvalidArgumentError(
      flag, " ", text, " is not loopback, so the server needs authentication and TLS. Add",
      has_tokens ? "" : " --admin-token-file FILE (make it with: openssl rand -hex 32)",
      has_tls ? "" : " --tls-cert FILE --tls-key FILE",
      ". Or listen on 127.0.0.1, or pass --insecure (MINRISK_INSECURE=1) on a network"
      " that you trust.");
}

}  // namespace

absl::StatusOr<ApiPorts::ListenAddresses> ApiPorts::ListenAddresses::ParseAddresses(
    const ServerOptions& options) {
  ListenAddresses addresses;
  if (options.work_mode == "train") return addresses;
  ASSIGN_OR_RETURN(addresses.grpc, ParseSecureAddress("--listen", options.listen, options));
  if (options.http_listen.empty()) return addresses;
  ASSIGN_OR_RETURN(addresses.http,
                   ParseSecureAddress("--http-listen", options.http_listen, options));
  return addresses;
}

ApiPorts::ApiPorts(const AdmissionController& admission, std::span<const ApiMethod> methods)
    : grpc_(admission, methods), http_api_(admission, methods), http_(std::ref(http_api_)) {}

absl::Status ApiPorts::OpenListeners(const ServerOptions& options, ListenAddresses& addresses) {
  const std::chrono::seconds max_connection_age(options.max_connection_age_seconds);
  ApplyLimits(GetUsableCoreCount(), GetMemoryLimitBytes());
  if (addresses.grpc) {
    ASSIGN_OR_RETURN(addresses.grpc->port,
                     grpc_.OpenListener({.address = addresses.grpc->ToString(),
                                         .tls = options.tls,
                                         .max_connection_age = max_connection_age}));
    is_grpc_listening_ = true;
  }
  if (addresses.http) {
    ASSIGN_OR_RETURN(
        addresses.http->port,
        http_.OpenListener({.flag = "--http-listen",
                            .address = *addresses.http,
                            .tls = options.tls,
                            .max_connection_age = max_connection_age,
                            .idle_timeout = std::chrono::seconds(options.http_idle_timeout_seconds),
                            .max_connections = kMaxHttpConnections,
                            .thread_count = GetUsableCoreCount()}));
  }
  return absl::OkStatus();
}

void ApiPorts::ApplyLimits(int core_count, int64_t memory_bytes) {
  grpc_.SetBufferBytes(memory_bytes / 4);
  http_.SetThreadCount(core_count);
}

void ApiPorts::BeginShutdown() {
  if (is_grpc_listening_) grpc_.FailHealthChecks();
  http_.DisableKeepAlive();
}

void ApiPorts::DrainCalls(std::chrono::seconds grace_period) {
  const auto deadline = std::chrono::system_clock::now() + grace_period;
  const std::jthread http_drain_thread([&] { http_.DrainCalls(deadline); });
  if (is_grpc_listening_) grpc_.DrainCalls(deadline);
}

}  // namespace minrisk::server
