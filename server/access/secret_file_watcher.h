#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

#include "absl/status/status.h"
#include "server/access/certificates.h"
#include "server/access/token_manager.h"
#include "server/observability/metrics.h"

namespace minrisk::server {

// Watches the admin token file and the certificate files, which may be replaced while the server
// runs. Listeners load certificates themselves: this class reports their expiry and their errors.
class SecretFileWatcher {
 public:
  // `admin_token_path` and `tls_paths` may each be empty.
  SecretFileWatcher(std::string admin_token_path, Certificates tls_paths, TokenManager& tokens);

  // Fails if the files are invalid at startup. Each later error is logged once.
  absl::Status StartPolling(Metrics& metrics);

 private:
  absl::Status ReadFiles();

  std::string admin_token_path_;
  Certificates tls_paths_;
  TokenManager& tokens_;
  std::atomic<int64_t> expiry_seconds_ = 0;
  std::jthread reader_;
};

}  // namespace minrisk::server
