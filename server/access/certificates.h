#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace minrisk::server {

// A listener's TLS credentials in PEM format: either the file paths or the file contents.
struct Certificates {
  std::string chain;
  std::string key;
  std::string client_ca;  // If set, clients must present a certificate signed by one of these CAs.

  bool operator==(const Certificates&) const = default;
};

// Returns the contents of the files at `paths`. InvalidArgument, naming the flag, if one cannot be
// read or parsed, or if the key does not match the certificate.
absl::StatusOr<Certificates> ReadCertificates(const Certificates& paths);

// Returns the expiry time of the server certificate. `contents` is a result of ReadCertificates.
absl::Time GetCertificateExpiry(const Certificates& contents);

}  // namespace minrisk::server
