#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/policy/policy.h"
#include "minrisk/v1/registry.pb.h"
#include "server/access/caller.h"
#include "server/base/atomic_snapshot.h"
#include "server/registry/policy_usage.h"
#include "server/registry/served_models.h"
#include "server/store/change_feed.h"
#include "server/store/database.h"

namespace minrisk::server {

// The built-in policy. Its actions are the classes of whichever model it serves.
inline constexpr absl::string_view kZeroOne = "zero_one";

// A validated policy revision in memory.
struct LoadedPolicy {
  v1::PolicyRevision record;
  Policy policy;
};

// Policies and their revisions, updated by the change feed. Caches each policy's latest revision
// and recently loaded ones. A corrupt revision fails only the requests that use it. Thread-safe.
class PolicyRegistry {
 public:
  PolicyRegistry(Database& database, ChangeFeed& changes, PolicyUsage& usage);

  // Returns the revision for a `reference` such as "lending" or "lending@2". NotFoundError suggests
  // the closest name. Blocks on storage, unless the revision is in memory.
  absl::StatusOr<std::shared_ptr<const LoadedPolicy>> FindPolicy(absl::string_view reference) const;

  // Like FindPolicy, but never blocks. Returns null unless the revision is in memory.
  std::shared_ptr<const LoadedPolicy> FindInMemory(absl::string_view reference) const;

  // Records that `version` was used with `revision` of the policy `reference`, without the sources
  // `unfetched`. Does nothing for revision 0, which is not stored. Never blocks.
  void RecordUse(const ResolvedVersion& version, absl::string_view reference, int64_t revision,
                 const google::protobuf::RepeatedPtrField<std::string>& unfetched) const;

  // The RPCs of v1::RegistryService.
  absl::StatusOr<v1::PutPolicyResponse> PutPolicy(const Caller& caller,
                                                  const v1::PutPolicyRequest& request);
  absl::StatusOr<v1::GetPolicyResponse> GetPolicy(const v1::GetPolicyRequest& request) const;
  absl::StatusOr<v1::ListPoliciesResponse> ListPolicies(
      const v1::ListPoliciesRequest& request) const;

 private:
  struct RevisionCache {
    const LoadedPolicy* FindLoaded(int64_t revision) const;
    void CacheRevision(std::shared_ptr<const LoadedPolicy> revision);

    int64_t latest = 0;
    std::vector<std::shared_ptr<const LoadedPolicy>> loaded;  // In order of loading.
  };
  using PolicyMap = absl::btree_map<std::string, RevisionCache>;

  void ReloadPolicy(Transaction& transaction, const std::string& name);
  absl::StatusOr<int64_t> ResolveRevision(absl::string_view reference) const;

  Database& database_;
  ChangeFeed& changes_;
  PolicyUsage& usage_;
  mutable std::mutex publish_mutex_;
  mutable AtomicSnapshot<PolicyMap> policies_;
};

}  // namespace minrisk::server
