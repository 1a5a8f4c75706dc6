#include "server/grpc/grpc_server.h"

#include <deque>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "grpc/grpc.h"
#include "grpc/health/v1/health.pb.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/base/limits.h"
#include "server/grpc/handlers.h"
#include "server/grpc/reflection_limit.h"

namespace minrisk::server {
namespace {

constexpr int kKeepaliveMilliseconds = 30'000;

std::shared_ptr<grpc::ServerCredentials> MakeCredentials(const Certificates& paths) {
  if (paths.chain.empty()) return grpc::InsecureServerCredentials();
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          paths.key, paths.chain, paths.client_ca, /*refresh_interval_sec=*/1));
  options.watch_identity_key_cert_pairs();
  if (!paths.client_ca.empty()) {
    options.watch_root_certs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

}  // namespace

// Registers its methods as generated code would.
class GrpcServer::Service final : public grpc::Service {
 public:
  void Add(const AdmissionController& admission, const ApiMethod& method) {
    using grpc::internal::RpcMethod;
    const auto index = static_cast<int>(paths_.size());
    const std::string& path = paths_.emplace_back(absl::StrCat(
        "/", method.descriptor->service()->full_name(), "/", method.descriptor->name()));
    const bool is_unary = method.async_handler && !method.descriptor->client_streaming();
    AddMethod(new grpc::internal::RpcServiceMethod(
        path.c_str(), is_unary ? RpcMethod::NORMAL_RPC : RpcMethod::BIDI_STREAMING,
        method.blocking_handler ? MakeBlockingHandler(admission, method).release() : nullptr));
    if (method.blocking_handler) return;
    MarkMethodRawCallback(
        index, (is_unary ? MakeUnaryHandler : MakeStreamHandler)(admission, method).release());
  }

 private:
  std::deque<std::string> paths_;  // gRPC keeps pointers to these strings.
};

GrpcServer::GrpcServer(const AdmissionController& admission, std::span<const ApiMethod> methods) {
  // grpc_shutdown is never called: after a large response it can block ten seconds on a poller.
  grpc_init();
  // Debian's Abseil enables deadlock detection, which adds a global lock to every gRPC mutex.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  quota_ = std::make_unique<grpc::ResourceQuota>();
  quota_->SetMaxThreads(kMaxManagementThreads);
  for (const ApiMethod& method : methods) {
    auto& service = services_[std::string(method.descriptor->service()->full_name())];
    if (service == nullptr) service = std::make_unique<Service>();
    service->Add(admission, method);
  }
}

GrpcServer::~GrpcServer() = default;

absl::StatusOr<int> GrpcServer::OpenListener(const ListenOptions& options) {
  grpc::EnableDefaultHealthCheckService(true);
  // gRPC's health service links no descriptors, and reflection requires them.
  google::protobuf::LinkMessageReflection<grpc::health::v1::HealthCheckRequest>();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(options.address, MakeCredentials(options.tls), &port);
  // With SO_REUSEPORT a second server on the port would silently receive half of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // At this age the client reconnects, possibly to a new replica. Its calls in flight continue.
  builder.AddChannelArgument(
      GRPC_ARG_MAX_CONNECTION_AGE_MS,
      static_cast<int>(std::chrono::milliseconds(options.max_connection_age).count()));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
  // By default the calls of an unreachable client hold their threads and memory for two hours, and
  // a client that pings more often than every five minutes is disconnected.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kStallTimeoutSeconds * 1000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  builder.SetResourceQuota(*quota_);
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> interceptors;
  interceptors.push_back(std::make_unique<ReflectionLimit>());
  builder.experimental().SetInterceptorCreators(std::move(interceptors));
  for (const auto& [name, service] : services_) builder.RegisterService(service.get());
  server_ = builder.BuildAndStart();
  if (server_ == nullptr) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", options.address,
                     ": the port is in use, or the host is not local. Specify another --listen."));
  }
  for (const auto& [name, service] : services_) {
    server_->GetHealthCheckService()->SetServingStatus(name, true);
  }
  return port;
}

void GrpcServer::SetBufferBytes(int64_t bytes) { quota_->Resize(bytes); }

void GrpcServer::FailHealthChecks() { server_->GetHealthCheckService()->Shutdown(); }

void GrpcServer::DrainCalls(std::chrono::system_clock::time_point deadline) {
  server_->Shutdown(deadline);
}

}  // namespace minrisk::server
