#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "server/access/certificates.h"
#include "server/api/admission_controller.h"
#include "server/api/method.h"

namespace grpc {
class ResourceQuota;
class Server;
}  // namespace grpc

namespace minrisk::server {

// Serves the API, health and reflection over gRPC. Health and reflection require no token.
class GrpcServer {
 public:
  struct ListenOptions {
    std::string address;
    Certificates tls;  // File paths, reloaded every second. Empty disables TLS.
    std::chrono::seconds max_connection_age;
  };

  // `admission` and `methods` must outlive this object.
  GrpcServer(const AdmissionController& admission, std::span<const ApiMethod> methods);
  ~GrpcServer();

  // Starts serving. Returns the bound port, or MakeUnavailableFailure if the address cannot be
  // bound.
  absl::StatusOr<int> OpenListener(const ListenOptions& options);

  // Limits the memory for partially received messages to `bytes`. May be called at any time.
  void SetBufferBytes(int64_t bytes);

  // Sets the health status to NOT_SERVING permanently. Calls are still accepted.
  void FailHealthChecks();

  // Stops accepting calls and waits for those in flight. Cancels them at `deadline`.
  void DrainCalls(std::chrono::system_clock::time_point deadline);

 private:
  class Service;

  std::map<std::string, std::unique_ptr<Service>> services_;
  std::unique_ptr<grpc::ResourceQuota> quota_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace minrisk::server
