#include "server/access/caller.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/errors.h"

namespace minrisk::server {

std::string FormatRole(v1::Role role) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::Role_Name(role), "ROLE_"));
}

absl::Status Caller::RequireRole(v1::Role min_role, absl::string_view action) const {
  if (role >= min_role) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(
      action, " needs the ", FormatRole(min_role), " role, but token ", QuoteText(name),
      " has the role ", FormatRole(role), ". Use a token with that role."));
}

}  // namespace minrisk::server
