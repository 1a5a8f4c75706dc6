#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace minrisk::server {

// Returns the digest of `bytes` in hexadecimal.
std::string ComputeSha256(absl::string_view bytes);

// Returns 128 cryptographically random bits in hexadecimal.
std::string GenerateRandomId();

}  // namespace minrisk::server
