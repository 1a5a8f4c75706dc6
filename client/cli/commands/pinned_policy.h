#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/client.h"
#include "core/policy/policy.h"

namespace minrisk::cli {

// The --policy argument, pinned so that a whole file is scored with one revision.
struct PinnedPolicy {
  // `name` is a JSON file, a stored policy, or zero_one. The policy must match the classes of
  // `model`, if it has any.
  static absl::StatusOr<PinnedPolicy> ResolveRevision(const Client& client, const std::string& name,
                                                      const v1::Model& model);

  // Makes a Decide or Evaluate request use this policy.
  template <typename Request>
  void ApplyToRequest(Request& request) const {
    if (reference.empty()) {
      *request.mutable_losses() = definition;
    } else {
      request.set_policy(reference);
    }
  }

  std::string reference;  // Empty for a file.
  v1::Policy definition;  // Empty for zero_one.
  Policy policy;
};

}  // namespace minrisk::cli
