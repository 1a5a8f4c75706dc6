// One HTTP/1.1 connection. Asio and Beast compile slowly: only http_server.cc includes this.
#pragma once

#include <atomic>
#include <chrono>
#include <utility>  // Asio 1.74 omits this include.

#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "boost/asio/ssl/context.hpp"
#include "server/http/connection_tracker.h"
#include "server/http/exchange.h"

namespace minrisk::server {

namespace asio = boost::asio;

using Socket = asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type>;

// State shared by a listener's connections. It must outlive them.
struct ListenerContext {
  HttpHandler handler;
  std::chrono::seconds max_connection_age{};
  bool is_plaintext_loopback = false;
  std::atomic<bool> keep_alive_enabled = true;
  ConnectionTracker tracker;
};

// Serves requests until `socket` closes. Its io_context must be single-threaded. `tls` may be null.
void ServeConnection(Socket socket, asio::ssl::context* tls, ListenerContext& listener);

}  // namespace minrisk::server
