// Records of the policies that each model's callers use.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "server/store/database.h"

namespace minrisk::server {

// Long enough to include a quarterly batch.
inline constexpr absl::Duration kPolicyUseLifetime = absl::Hours(100 * 24);

struct PolicyUse {
  auto operator<=>(const PolicyUse&) const = default;

  std::string model;
  std::string policy;
  int64_t pinned_revision = 0;  // 0 if the request used the latest revision.
  std::string source_hash;      // The SHA-256 of a source named in `unfetched`, or empty.
};

// Sets the use's time to now. Does nothing if its model does not exist.
void PutPolicyUse(Transaction& transaction, const PolicyUse& use);

// The uses within kPolicyUseLifetime, sorted.
std::vector<PolicyUse> ListPolicyUses(Transaction& transaction, const std::string& policy);

void DeletePolicyUses(Transaction& transaction, const std::string& model);

}  // namespace minrisk::server
