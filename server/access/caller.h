#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "minrisk/v1/access.pb.h"

namespace minrisk::server {

// Returns the lower-case name of `role`, such as "admin".
std::string FormatRole(v1::Role role);

// A client's identity. Without authentication, every client is the admin "(anonymous)".
struct Caller {
  std::string name;
  v1::Role role = v1::ROLE_UNSPECIFIED;

  // PermissionDenied if `role` is below `min_role`. `action` precedes "needs the admin role" in the
  // error. For request-specific checks: each method's minimum role is in api/methods.cc.
  absl::Status RequireRole(v1::Role min_role, absl::string_view action) const;
};

}  // namespace minrisk::server
