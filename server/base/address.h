#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace minrisk::server {

struct Address {
  // Returns InvalidArgument, naming `flag`, unless `text` is HOST:PORT.
  static absl::StatusOr<Address> ParseFlag(absl::string_view flag, const std::string& text);

  bool IsLoopback() const;
  std::string ToString() const;

  std::string host;
  int port = 0;
};

}  // namespace minrisk::server
