#pragma once

#include <cerrno>
#include <fstream>
#include <sstream>
#include <string>
#include <system_error>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/errors.h"

namespace minrisk::server {

// Returns the contents of the small file at `path`. Errors name `flag`.
inline absl::StatusOr<std::string> ReadFile(absl::string_view flag, const std::string& path) {
  const std::ifstream file(path);
  if (!file) {
    return InvalidArgumentError(flag, " ", path,
                                " cannot be read: ", std::generic_category().message(errno), ".");
  }
  std::ostringstream contents;
  contents << file.rdbuf();
  return contents.str();
}

}  // namespace minrisk::server
