#include "server/http/http_server.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "boost/asio/executor_work_guard.hpp"
#include "core/base/status_macros.h"
#include "server/base/atomic_snapshot.h"
#include "server/base/errors.h"
#include "server/base/limits.h"
#include "server/base/periodic.h"
#include "server/http/connection.h"

namespace minrisk::server {
namespace {

using asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using TlsContext = std::shared_ptr<asio::ssl::context>;

constexpr std::chrono::milliseconds kPollInterval(10);
// A client that received a response within this interval may have its next request in transit.
constexpr std::chrono::milliseconds kDrainIdleTimeout(250);

TlsContext MakeTlsContext(const Certificates& contents) {
  auto tls = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(tls->native_handle(), TLS1_2_VERSION);
  tls->use_certificate_chain(asio::buffer(contents.chain));
  tls->use_private_key(asio::buffer(contents.key), asio::ssl::context::pem);
  if (!contents.client_ca.empty()) {
    tls->add_certificate_authority(asio::buffer(contents.client_ca));
    tls->set_verify_mode(asio::ssl::verify_peer | asio::ssl::verify_fail_if_no_peer_cert);
    // Without a session ID context, OpenSSL rejects each client that resumes a session.
    constexpr unsigned char kSessionIdContext = 1;
    SSL_CTX_set_session_id_context(tls->native_handle(), &kSessionIdContext,
                                   sizeof kSessionIdContext);
  }
  return tls;
}

// Raises the soft limit on file descriptors to the hard limit, and returns that limit.
size_t RaiseOpenFileLimit() {
  rlimit file_limit{};
  getrlimit(RLIMIT_NOFILE, &file_limit);
  file_limit.rlim_cur = file_limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &file_limit);
  return file_limit.rlim_max;
}

}  // namespace

class HttpServer::Listener {
 public:
  Listener(HttpHandler handler, const ListenOptions& options)
      : tls_paths_(options.tls),
        idle_timeout_(options.idle_timeout),
        // Most file descriptors are reserved for gRPC connections and storage.
        capacity_(std::min(options.max_connections, RaiseOpenFileLimit() / 4)),
        listener_context_{
            .handler = std::move(handler),
            .max_connection_age = options.max_connection_age,
            .is_plaintext_loopback = options.address.IsLoopback() && options.tls.chain.empty(),
            .tracker = {}},
        thread_count_(options.thread_count) {}

  ~Listener() { DrainCalls({}); }

  absl::StatusOr<int> OpenListener(absl::string_view flag, const Address& address) {
    RETURN_IF_ERROR(ReloadTls());
    try {
      const std::string host(absl::StripSuffix(absl::StripPrefix(address.host, "["), "]"));
      const auto endpoints =
          tcp::resolver(accept_context_).resolve(host, std::to_string(address.port));
      acceptor_ = tcp::acceptor(accept_context_, endpoints.begin()->endpoint());
    } catch (const boost::system::system_error& error) {
      return absl::UnavailableError(absl::StrCat("cannot listen on ", address.ToString(), ": ",
                                                 error.code().message(), ". Specify another ", flag,
                                                 "."));
    }
    const int port = acceptor_.local_endpoint().port();
    AcceptConnection();
    accept_thread_ = std::jthread([this] { accept_context_.run(); });
    maintenance_thread_ = StartPeriodicThread(std::chrono::seconds(1), [this] {
      const auto now = ConnectionTracker::Clock::now();
      listener_context_.tracker.ShutdownStalledSince(now -
                                                     std::chrono::seconds(kStallTimeoutSeconds));
      listener_context_.tracker.ShutdownIdleSince(now - idle_timeout_);
      ReloadTls().IgnoreError();  // Keeps the last valid pair. SecretFileWatcher reports the error.
    });
    return port;
  }

  void SetThreadCount(int thread_count) { thread_count_ = thread_count; }

  void DisableKeepAlive() { listener_context_.keep_alive_enabled = false; }

  void DrainCalls(std::chrono::system_clock::time_point deadline) {
    DisableKeepAlive();
    accept_context_.stop();
    accept_thread_ = {};
    acceptor_.close();
    while (!listener_context_.tracker.empty()) {
      listener_context_.tracker.ShutdownIdleSince(ConnectionTracker::Clock::now() -
                                                  kDrainIdleTimeout);
      if (std::chrono::system_clock::now() >= deadline)
        listener_context_.tracker.ShutdownAllConnections();
      std::this_thread::sleep_for(kPollInterval);
    }
  }

 private:
  // A thread that serves a subset of the connections.
  class EventLoop {
   public:
    ~EventLoop() { context_.stop(); }

    asio::io_context& context() { return context_; }

   private:
    // An exception closes only the connection whose callback threw it.
    void Run() {
      const auto work = asio::make_work_guard(context_);
      while (!context_.stopped()) {
        CatchExceptions([&] { context_.run(); }).IgnoreError();
      }
    }

    asio::io_context context_{/*concurrency_hint=*/1};
    std::jthread thread_{[this] { Run(); }};
  };

  absl::Status ReloadTls() {
    if (tls_paths_.chain.empty()) return absl::OkStatus();
    return CatchExceptions([&]() -> absl::Status {
      ASSIGN_OR_RETURN(Certificates contents, ReadCertificates(tls_paths_));
      if (contents != tls_contents_) tls_.SetValue(MakeTlsContext(contents));
      tls_contents_ = std::move(contents);
      return absl::OkStatus();
    });
  }

  void AcceptConnection() {
    const size_t thread_count = thread_count_;
    while (loops_.size() < thread_count) loops_.emplace_back();
    asio::io_context& context = loops_[accepted_count_++ % thread_count].context();
    acceptor_.async_accept(context, [this](ErrorCode error, Socket socket) {
      if (error) {
        std::this_thread::sleep_for(kPollInterval);  // File descriptors may be exhausted.
      } else if (listener_context_.tracker.EnsureCapacity(capacity_)) {
        CatchExceptions([&] {
          ServeConnection(std::move(socket), tls_.GetValue()->get(), listener_context_);
        }).IgnoreError();
      }
      AcceptConnection();
    });
  }

  const Certificates tls_paths_;
  const std::chrono::seconds idle_timeout_;
  Certificates tls_contents_;
  AtomicSnapshot<TlsContext> tls_;
  const size_t capacity_;
  ListenerContext listener_context_;
  std::atomic<int> thread_count_;
  std::deque<EventLoop> loops_;
  size_t accepted_count_ = 0;
  asio::io_context accept_context_;
  tcp::acceptor acceptor_{accept_context_};
  std::jthread accept_thread_;
  std::jthread maintenance_thread_;
};

HttpServer::HttpServer(HttpHandler handler) : handler_(std::move(handler)) {}

HttpServer::~HttpServer() = default;

absl::StatusOr<int> HttpServer::OpenListener(const ListenOptions& options) {
  listener_ = std::make_unique<Listener>(handler_, options);
  return listener_->OpenListener(options.flag, options.address);
}

void HttpServer::SetThreadCount(int thread_count) {
  if (listener_) listener_->SetThreadCount(thread_count);
}

void HttpServer::DisableKeepAlive() {
  if (listener_) listener_->DisableKeepAlive();
}

void HttpServer::DrainCalls(std::chrono::system_clock::time_point deadline) {
  if (listener_) listener_->DrainCalls(deadline);
}

}  // namespace minrisk::server
