#pragma once

#include <string>

#include "server/access/certificates.h"

namespace minrisk::server {

// The server's flags, with their defaults.
struct ServerOptions {
  std::string listen = "127.0.0.1:50051";
  std::string http_listen;  // Empty disables HTTP.
  std::string metrics_listen = "127.0.0.1:9464";
  std::string registry = "sqlite:minrisk.db";
  std::string work_mode = "both";  // Or "serve", or "train".
  int idle_model_mebibytes = 512;
  Certificates tls;  // Paths.
  std::string admin_token_file;
  bool insecure = false;
  int max_connection_age_seconds = 300;
  // A load balancer must be the first to close an idle connection. Google's does so after 600 s.
  int http_idle_timeout_seconds = 620;
  int shutdown_delay_seconds = 0;
  int shutdown_grace_seconds = 5;
};

}  // namespace minrisk::server
