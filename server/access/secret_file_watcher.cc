#include "server/access/secret_file_watcher.h"

#include <utility>

#include "core/base/status_macros.h"
#include "server/base/errors.h"
#include "server/base/periodic.h"
#include "server/observability/log.h"

namespace minrisk::server {

SecretFileWatcher::SecretFileWatcher(std::string admin_token_path, Certificates tls_paths,
                                     TokenManager& tokens)
    : admin_token_path_(std::move(admin_token_path)),
      tls_paths_(std::move(tls_paths)),
      tokens_(tokens) {}

absl::Status SecretFileWatcher::StartPolling(Metrics& metrics) {
  RETURN_IF_ERROR(ReadFiles());
  if (tls_paths_ != Certificates()) {
    metrics.AddGauge("minrisk_certificate_expiry_timestamp_seconds",
                     "When the server's certificate expires, or 0 if its files are unusable.",
                     [this] { return static_cast<double>(expiry_seconds_); });
  }
  reader_ = StartPeriodicThread(
      std::chrono::seconds(1), [this, last_status = absl::OkStatus()]() mutable {
        const absl::Status status = CatchExceptions([&] { return ReadFiles(); });
        if (std::exchange(last_status, status) != status && !status.ok()) {
          LogError("secret_unusable", {{"error", status.message()}});
        }
      });
  return absl::OkStatus();
}

absl::Status SecretFileWatcher::ReadFiles() {
  absl::Status status;
  if (!admin_token_path_.empty()) status = tokens_.ReadAdminToken(admin_token_path_);
  if (tls_paths_ != Certificates()) {
    const absl::StatusOr<Certificates> contents = ReadCertificates(tls_paths_);
    expiry_seconds_ = contents.ok() ? absl::ToUnixSeconds(GetCertificateExpiry(*contents)) : 0;
    status.Update(contents.status());
  }
  return status;
}

}  // namespace minrisk::server
