#include "client/cpp/connection.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <regex>
#include <thread>

#include "absl/random/random.h"
#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "google/rpc/status.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace minrisk {
namespace {

constexpr int kMaxMessageBytes = 64 << 20;
constexpr int kConnectTimeoutMs = 3000;
// The keepalive interval and timeout. Their sum is below the default deadline, so a call to a
// hung replica is retried in time. The timeout exceeds gRPC's 5 s polling interval for an idle
// channel.
constexpr int kKeepaliveMs = 10'000;
// Allows several connection attempts. By default gRPC fails a call after the first failed attempt.
constexpr std::chrono::milliseconds kConnectWaitTimeout(400);

constexpr absl::string_view kConnectionFailureKey = "minrisk/connection-failure";

absl::BitGen& GetRandomGenerator() {
  thread_local absl::BitGen random;
  return random;
}

// The address may be a gRPC target, such as ipv4:127.0.0.1:6000,127.0.0.1:6001.
bool IsLoopback(const std::string& address) {
  static const std::regex kLoopback(
      R"((dns:///|ipv[46]:)?((localhost|127(\.\d+){3}|\[::1\])(:\d+)?(,|$))+)");
  return std::regex_match(address, kLoopback);
}

bool UsesTls(const ClientOptions& options) {
  return !options.plaintext &&
         (!IsLoopback(options.server) || !options.ca.empty() || !options.cert.empty());
}

absl::Status ReadPem(const char* setting, const std::string& path, std::string& pem) {
  if (path.empty()) return absl::OkStatus();
  std::ifstream file(path);
  std::getline(file, pem, '\0');
  if (absl::StrContains(pem, "-----BEGIN")) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the ", setting, " file ", path, " cannot be read, or is not in PEM form."));
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(const ClientOptions& options) {
  if (!std::ranges::all_of(options.token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError("the token must be ASCII without spaces. Copy it again.");
  }
  if (options.cert.empty() != options.key.empty()) {
    return absl::InvalidArgumentError("mutual TLS needs both a cert and a key.");
  }
  grpc::SslCredentialsOptions pem;
  absl::Status status = ReadPem("ca", options.ca, pem.pem_root_certs);
  status.Update(ReadPem("cert", options.cert, pem.pem_cert_chain));
  status.Update(ReadPem("key", options.key, pem.pem_private_key));
  if (!status.ok()) return status;

  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetMaxSendMessageSize(kMaxMessageBytes);
  arguments.SetLoadBalancingPolicyName("round_robin");
  // Despite its name, this is the timeout of a connection attempt.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // The replica set changes more often than gRPC's default DNS re-resolution interval of 30 s.
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMs);
  arguments.SetInt("grpc.http2.ping_timeout_ms", kKeepaliveMs);  // Newer gRPC's name for it.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);  // No limit.
  // Applicant data must not be routed through a proxy because http_proxy happens to be set.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(
      options.server,
      UsesTls(options) ? grpc::SslCredentials(pem) : grpc::InsecureChannelCredentials(), arguments);
}

// The details of a google.rpc.Status become payloads, keyed by their type URLs.
absl::Status ConvertGrpcStatus(const grpc::Status& failure) {
  absl::Status status(static_cast<absl::StatusCode>(failure.error_code()), failure.error_message());
  if (google::rpc::Status rpc_status; rpc_status.ParseFromString(failure.error_details())) {
    for (const auto& detail : rpc_status.details()) {
      status.SetPayload(detail.type_url(), absl::Cord(detail.value()));
    }
  }
  return status;
}

}  // namespace

ClientOptions ClientOptions::FromEnvironment() {
  const auto read_variable = [](const char* name, std::string& setting) {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets any.
    if (value != nullptr && *value != '\0') setting = value;
  };
  ClientOptions options;
  read_variable("MINRISK_SERVER", options.server);
  read_variable("MINRISK_TOKEN", options.token);
  read_variable("MINRISK_CA", options.ca);
  read_variable("MINRISK_CERT", options.cert);
  read_variable("MINRISK_KEY", options.key);
  std::string plaintext;
  read_variable("MINRISK_PLAINTEXT", plaintext);
  options.plaintext = std::regex_match(plaintext, std::regex("1|true|yes|on", std::regex::icase));
  return options;
}

std::string NewRequestId() {
  const auto make_random_hex = [] {
    return absl::Hex(absl::Uniform<uint64_t>(GetRandomGenerator()), absl::kZeroPad16);
  };
  // The timestamp prefix keeps a decision log's index compact.
  const absl::Hex time(absl::ToUnixMillis(absl::Now()), absl::kZeroPad12);
  return absl::StrCat(time, "-", make_random_hex(), make_random_hex());
}

Client::Connection::Connection(ClientOptions options) : options_(std::move(options)) {
  absl::StripAsciiWhitespace(&options_.token);
  channel_ = OpenChannel(options_);
}

absl::Status Client::Connection::RunCall(
    Deadline deadline, absl::FunctionRef<grpc::Status(grpc::ClientContext&)> call) const {
  if (!channel_.ok()) return channel_.status();
  AwaitConnection(std::min(deadline, Deadline::clock::now() + kConnectWaitTimeout));
  grpc::ClientContext context;
  context.set_deadline(deadline);
  if (!options_.token.empty()) context.AddMetadata("authorization", "Bearer " + options_.token);
  const grpc::Status status = call(context);
  if (status.error_code() != grpc::StatusCode::UNAVAILABLE ||
      (*channel_)->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY) {
    has_responded_ = true;
    return ConvertGrpcStatus(status);
  }
  absl::Status failure = absl::UnavailableError(absl::StrCat(
      "no server responds at ", options_.server,
      UsesTls(options_) ? " with TLS (" : " without TLS (", status.error_message(), ")."));
  failure.SetPayload(kConnectionFailureKey, absl::Cord());
  return failure;
}

bool IsConnectionFailure(const absl::Status& status) {
  return status.GetPayload(kConnectionFailureKey).has_value();
}

absl::Status Client::Connection::Retry(Deadline deadline,
                                       absl::FunctionRef<absl::Status()> attempt) const {
  std::chrono::duration<double> backoff = std::chrono::milliseconds(20);
  for (int attempts = 1;; ++attempts, backoff *= 2) {
    absl::Status status = attempt();
    // The status codes that client/service_config.json makes retryable for the other clients.
    const bool is_retryable = absl::IsUnavailable(status) || absl::IsCancelled(status) ||
                              absl::IsUnknown(status) || absl::IsInternal(status);
    // A server that has never responded is more likely down than restarting.
    if (!is_retryable || attempts >= (has_responded_ ? 9 : 2) ||
        deadline - Deadline::clock::now() < backoff) {
      return status;
    }
    const Deadline wait_deadline =
        Deadline::clock::now() + std::chrono::duration_cast<Deadline::duration>(
                                     backoff * absl::Uniform(GetRandomGenerator(), 0.5, 1.0));
    if (!AwaitConnection(wait_deadline)) std::this_thread::sleep_until(wait_deadline);
  }
}

// gRPC advances a handshake only while some thread waits on the channel.
bool Client::Connection::AwaitConnection(Deadline wait_deadline) const {
  if (!channel_.ok() || (*channel_)->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY) {
    return false;
  }
  (*channel_)->WaitForConnected(wait_deadline);
  return true;
}

}  // namespace minrisk
