#include "server/http/connection.h"

#include <poll.h>

#include <array>
#include <functional>
#include <limits>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "boost/asio/dispatch.hpp"
#include "boost/asio/ssl/stream.hpp"
#include "boost/asio/write.hpp"
#include "boost/beast/core/flat_buffer.hpp"
#include "boost/beast/http/basic_dynamic_body.hpp"
#include "boost/beast/http/parser.hpp"
#include "core/base/errors.h"
#include "server/base/limits.h"

namespace minrisk::server {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;
using ErrorCode = boost::system::error_code;

constexpr size_t kHeaderReadBytes = 4 << 10;
constexpr size_t kBodyReadBytes = 64 << 10;

absl::string_view ToAbslView(beast::string_view text) { return {text.data(), text.size()}; }

absl::Status ClientDisconnectedError() { return absl::CancelledError("the client disconnected."); }

// RFC 9112, section 6: the body's length is unknown unless the last transfer coding is chunked, and
// HTTP/1.0 has no codings. Beast would read such a body as the next request. No other coding is
// implemented.
absl::Status CheckTransferEncoding(const http::request_header<>& header) {
  const size_t field_count = header.count(http::field::transfer_encoding);
  if (field_count == 0 ||
      (field_count == 1 && header.version() >= 11 &&
       absl::EqualsIgnoreCase(ToAbslView(header[http::field::transfer_encoding]), "chunked"))) {
    return absl::OkStatus();
  }
  return InvalidArgumentError(
      R"(the header Transfer-Encoding must be "chunked" alone, in HTTP/1.1. Or send Content-Length.)");
}

// Each pending callback holds a shared_ptr to the connection, which closes when none is left.
class HttpConnection final : public HttpExchange,
                             public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(Socket socket, asio::ssl::context* tls, ListenerContext& listener)
      : listener_(listener),
        descriptor_(socket.native_handle()),
        tracker_entry_(listener.tracker, descriptor_),
        socket_(std::move(socket)) {
    if (tls != nullptr) tls_.emplace(socket_, *tls);
  }
  ~HttpConnection() override { tracker_entry_.DetachSocket(); }

  void StartConnection() {
    RunOnEventLoop([this] {
      if (!tls_) {
        AwaitRequest();
        return;
      }
      tls_->async_handshake(asio::ssl::stream_base::server,
                            [self = shared_from_this()](ErrorCode error) {
                              error ? self->DiscardRemainingInput() : self->AwaitRequest();
                            });
    });
  }

  absl::string_view http_method() const override {
    return ToAbslView(parser_->get().method_string());
  }
  absl::string_view path() const override {
    const absl::string_view target = ToAbslView(parser_->get().target());
    return target.substr(0, target.find('?'));
  }
  absl::string_view header(absl::string_view name) const override {
    return ToAbslView(parser_->get()[beast::string_view(name.data(), name.size())]);
  }
  uint64_t content_length() const override { return parser_->content_length().value_or(0); }
  bool is_plaintext_loopback() const override { return listener_.is_plaintext_loopback; }

  absl::string_view buffered_body() const override {
    const asio::const_buffer bytes = parser_->get().body().data();
    return {static_cast<const char*>(bytes.data()), bytes.size()};
  }
  bool is_body_complete() const override { return parser_->is_done(); }
  void ConsumeBody(size_t bytes) override { parser_->get().body().consume(bytes); }

  void ReceiveBodyChunk(Callback callback) override {
    RunOnEventLoop([this, callback = std::move(callback)] {
      if (!std::exchange(continue_sent_, true) &&
          absl::EqualsIgnoreCase(header("Expect"), "100-continue")) {
        WriteBuffers("HTTP/1.1 100 Continue\r\n\r\n", "",
                     [this, callback](const absl::Status&) { ReceiveBodyChunk(callback); });
        return;
      }
      tracker_entry_.StartWaitTimer();
      ReadSome(kBodyReadBytes, [this, callback](const absl::Status& status) {
        tracker_entry_.StopWaitTimer();
        callback(status.ok() ? ParseInput() : status);
      });
    });
  }

  void SendResponse(HttpResponse http_response, Callback callback) override {
    RunOnEventLoop([this, http_response = std::move(http_response),
                    callback = std::move(callback)]() mutable {
      std::string head = std::exchange(response_started_, true) ? "" : BeginResponse(http_response);
      response_pending_ = http_response.has_more;
      if (parser_->get().method() == http::verb::head) {
        http_response.body.clear();
      } else if (chunked_) {
        if (!http_response.body.empty()) {
          absl::StrAppend(&head, absl::Hex(http_response.body.size()), "\r\n");
          http_response.body += "\r\n";
        }
        if (!http_response.has_more) http_response.body += "0\r\n\r\n";
      }
      WriteBuffers(std::move(head), std::move(http_response.body),
                   [this, has_more = http_response.has_more,
                    callback = std::move(callback)](const absl::Status& status) {
                     if (callback) callback(status);
                     if (status.ok() && !has_more) keep_alive_ ? AwaitRequest() : CloseConnection();
                   });
    });
  }

  absl::Status CheckClientConnected() override {
    pollfd events{.fd = descriptor_, .events = POLLRDHUP, .revents = 0};
    if (poll(&events, 1, 0) <= 0) return absl::OkStatus();
    if ((events.revents & (POLLERR | POLLHUP)) != 0) return ClientDisconnectedError();
    RunOnEventLoop([this] { SendProbe(); });
    return absl::OkStatus();
  }

 private:
  template <typename Task>
  void RunOnEventLoop(Task task) {
    asio::dispatch(socket_.get_executor(),
                   [self = shared_from_this(), task = std::move(task)]() mutable { task(); });
  }

  // A FIN does not distinguish a close from a half-close, but a closed socket responds to data with
  // RST. So this sends the next byte of the response early: the "H" of the status line, or a
  // leading zero of the next chunk's size.
  void SendProbe() {
    if (!response_pending_ || probe_sent_ || writing_) return;
    if (response_started_ && (!chunked_ || parser_->get().method() == http::verb::head)) return;
    WriteBuffers(response_started_ ? "0" : "H", "", [this](const absl::Status&) {
      if (deferred_write_) std::exchange(deferred_write_, nullptr)();
    });
    probe_sent_ = true;
  }

  void AwaitRequest() {
    parser_.emplace();
    parser_->eager(true);
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(std::numeric_limits<uint64_t>::max());  // Handlers enforce limits.
    continue_sent_ = response_started_ = false;
    if (input_.capacity() > kHeaderReadBytes) input_.shrink_to_fit();
    tracker_entry_.StartWaitTimer();  // One timeout covers all the headers.
    ReadHeaders();
  }

  void ReadHeaders() {
    tracker_entry_.set_idle(input_.size() == 0 && !parser_->got_some());
    absl::Status parse_status = ParseInput();
    if (parse_status.ok() && parser_->is_header_done())
      parse_status = CheckTransferEncoding(parser_->get());
    if (!parse_status.ok()) {
      malformed_ = true;
      SendResponse({.status = 400,
                    .content_type = "text/plain",
                    .headers = "",
                    .body = absl::StrCat(parse_status.message(), "\n")},
                   nullptr);
    } else if (parser_->is_header_done()) {
      tracker_entry_.StopWaitTimer();
      response_pending_ = true;
      listener_.handler(shared_from_this());
    } else {
      ReadSome(kHeaderReadBytes, [this](const absl::Status& status) {
        if (status.ok()) ReadHeaders();
      });
    }
  }

  // Passes the buffered input to the parser, up to the end of the current request.
  absl::Status ParseInput() {
    ErrorCode error;
    while (input_.size() > 0 && !parser_->is_done() && !error) {
      input_.consume(parser_->put(input_.data(), error));
    }
    if (error == http::error::need_more) {
      // A chunk header also needs a size limit.
      if (input_.size() <= kMaxHeaderBytes) return absl::OkStatus();
      error = http::error::header_limit;
    }
    return error ? InvalidArgumentError("the request is not valid HTTP/1.1: ", error.message(), ".")
                 : absl::OkStatus();
  }

  // Selects the framing of `http_response`, and returns its status line and headers.
  std::string BeginResponse(const HttpResponse& http_response) {
    chunked_ = http_response.has_more && parser_->get().version() >= 11;
    keep_alive_ = !malformed_ && parser_->is_done() && parser_->keep_alive() &&
                  chunked_ == http_response.has_more && listener_.keep_alive_enabled &&
                  ConnectionTracker::Clock::now() - open_time_ < listener_.max_connection_age;
    std::string head = absl::StrCat(
        "HTTP/1.1 ", http_response.status, " ",
        ToAbslView(http::obsolete_reason(http::int_to_status(http_response.status))),
        "\r\nContent-Type: ", http_response.content_type,
        "\r\nX-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\nConnection: ",
        keep_alive_ ? "keep-alive" : "close", "\r\n", http_response.headers);
    if (chunked_) head += "Transfer-Encoding: chunked\r\n";
    if (!http_response.has_more)
      absl::StrAppend(&head, "Content-Length: ", http_response.body.size(), "\r\n");
    return head += "\r\n";
  }

  void ReadSome(size_t max_bytes, Callback callback) {
    auto done = [self = shared_from_this(), callback = std::move(callback)](ErrorCode error,
                                                                            size_t bytes) {
      self->input_.commit(bytes);
      callback(error ? ClientDisconnectedError() : absl::OkStatus());
    };
    const asio::mutable_buffer read_buffer = input_.prepare(max_bytes);
    tls_ ? tls_->async_read_some(read_buffer, std::move(done))
         : socket_.async_read_some(read_buffer, std::move(done));
  }

  void WriteBuffers(std::string head, std::string body, Callback callback) {
    if (std::exchange(writing_, true)) {  // Only a probe can be in progress.
      deferred_write_ = [this, head = std::move(head), body = std::move(body),
                         callback = std::move(callback)]() mutable {
        WriteBuffers(std::move(head), std::move(body), std::move(callback));
      };
      return;
    }
    if (std::exchange(probe_sent_, false) && head.starts_with('H')) head.erase(0, 1);
    head_ = std::move(head);
    body_ = std::move(body);
    const std::array<asio::const_buffer, 2> buffers = {asio::buffer(head_), asio::buffer(body_)};
    const auto next_bytes = [this](ErrorCode error, size_t) -> size_t {
      tracker_entry_.StartWaitTimer();
      return error ? 0 : kMebibyte;
    };
    auto done = [self = shared_from_this(), callback = std::move(callback)](ErrorCode error,
                                                                            size_t) {
      self->tracker_entry_.StopWaitTimer();
      std::string().swap(self->body_);
      self->writing_ = false;
      callback(error ? ClientDisconnectedError() : absl::OkStatus());
    };
    tls_ ? asio::async_write(*tls_, buffers, next_bytes, std::move(done))
         : asio::async_write(socket_, buffers, next_bytes, std::move(done));
  }

  void CloseConnection() {
    parser_.reset();
    tracker_entry_.set_idle(true);
    tracker_entry_.StartWaitTimer();
    tls_ ? tls_->async_shutdown(
               [self = shared_from_this()](ErrorCode) { self->DiscardRemainingInput(); })
         : DiscardRemainingInput();
  }

  // Discards further input (a lingering close). Closing with unread input would reset the
  // connection before the client reads the error response.
  void DiscardRemainingInput() {
    shutdown(descriptor_, SHUT_WR);
    socket_.async_read_some(input_.prepare(kHeaderReadBytes),
                            [self = shared_from_this()](ErrorCode error, size_t) {
                              if (!error) self->DiscardRemainingInput();
                            });
  }

  ListenerContext& listener_;
  const int descriptor_;
  ConnectionTracker::ConnectionEntry
      tracker_entry_;  // Outlives socket_, so an empty tracker implies no open socket.
  Socket socket_;
  std::optional<asio::ssl::stream<Socket&>> tls_;
  const ConnectionTracker::Clock::time_point open_time_ = ConnectionTracker::Clock::now();
  beast::flat_buffer input_;
  std::optional<http::request_parser<http::basic_dynamic_body<beast::flat_buffer>>> parser_;
  std::string head_;  // head_ and body_ are the buffers of the write in progress.
  std::string body_;
  std::function<void()> deferred_write_;  // Runs after the probe write completes.
  bool writing_ = false;
  bool probe_sent_ = false;        // Reset by the next write.
  bool response_pending_ = false;  // The handler has not sent the last chunk of its response.
  bool malformed_ = false;         // The start of the next request is unknown.
  bool continue_sent_ = false;     // Whether "100 Continue" was sent.
  bool response_started_ = false;
  bool chunked_ = false;
  bool keep_alive_ = false;
};

}  // namespace

void ServeConnection(Socket socket, asio::ssl::context* tls, ListenerContext& listener) {
  socket.set_option(asio::ip::tcp::no_delay(true));
  std::make_shared<HttpConnection>(std::move(socket), tls, listener)->StartConnection();
}

}  // namespace minrisk::server
