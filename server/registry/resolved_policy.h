#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/policy/policy.h"
#include "server/registry/policy_registry.h"
#include "server/registry/served_models.h"

namespace minrisk::server {

// The policy that applies to a request.
struct ResolvedPolicy {
  std::shared_ptr<const Policy> policy;
  const v1::Policy* definition = &v1::Policy::default_instance();  // Empty for zero_one.
  absl::string_view name;  // Empty for losses in the request.
  int64_t revision = 0;
};

// Whether ResolvePolicy would block on storage.
template <typename Request>
bool PolicyNeedsStorage(const Request& request, const PolicyRegistry& policies) {
  return !request.policy().empty() && request.policy() != kZeroOne &&
         policies.FindInMemory(request.policy()) == nullptr;
}

// Resolves the `policy` or `losses` field of `request`. The result borrows from `request` and
// `loaded`.
template <typename Request>
absl::StatusOr<ResolvedPolicy> ResolvePolicy(const Request& request, const LoadedModel& loaded,
                                             const PolicyRegistry& policies) {
  if (request.has_losses()) {
    ASSIGN_OR_RETURN(Policy policy, Policy::Load(request.losses()));
    return ResolvedPolicy{.policy = std::make_shared<const Policy>(std::move(policy)),
                          .definition = &request.losses(),
                          .name = ""};
  }
  if (request.policy().empty()) {
    return InvalidArgumentError(
        "the request has neither a policy nor losses. Name a stored policy, or ",
        QuoteText(kZeroOne), " for the most probable class.");
  }
  if (request.policy() == kZeroOne) {
    return ResolvedPolicy{.policy = {std::shared_ptr<void>(), &loaded.zero_one}, .name = kZeroOne};
  }
  ASSIGN_OR_RETURN(const auto stored, policies.FindPolicy(request.policy()));
  return ResolvedPolicy{.policy = {stored, &stored->policy},
                        .definition = &stored->record.policy(),
                        .name = stored->record.name(),
                        .revision = stored->record.revision()};
}

}  // namespace minrisk::server
