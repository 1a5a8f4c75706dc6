#pragma once

#include <chrono>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "server/grpc/grpc_server.h"
#include "server/http/http_api.h"
#include "server/http/http_server.h"
#include "server/options.h"

namespace minrisk::server {

// The gRPC port and the optional HTTP port, which both serve the method table.
class ApiPorts {
 public:
  struct ListenAddresses {
    // Both addresses are unset for a training-only server.
    static absl::StatusOr<ListenAddresses> ParseAddresses(const ServerOptions& options);

    std::optional<Address> grpc;
    std::optional<Address> http;
  };

  // `admission` and `methods` must outlive this object.
  ApiPorts(const AdmissionController& admission, std::span<const ApiMethod> methods);

  // Starts serving, and sets each port in `addresses` to the bound port.
  absl::Status OpenListeners(const ServerOptions& options, ListenAddresses& addresses);

  // Sizes the ports' threads and buffers for the process's limits.
  void ApplyLimits(int core_count, int64_t memory_bytes);

  // Fails gRPC health checks and disables HTTP keep-alive. Calls are still accepted.
  void BeginShutdown();

  // Stops accepting calls and waits for those in flight. Cancels them after `grace_period`.
  void DrainCalls(std::chrono::seconds grace_period);

 private:
  GrpcServer grpc_;
  bool is_grpc_listening_ = false;
  HttpApi http_api_;
  HttpServer http_;
};

}  // namespace minrisk::server
