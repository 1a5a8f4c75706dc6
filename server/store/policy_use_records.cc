#include "server/store/policy_use_records.h"

namespace minrisk::server {

void PutPolicyUse(Transaction& transaction, const PolicyUse& use) {
  transaction.ExecuteStatement(
      "INSERT INTO policy_uses"
      " SELECT $1, model, $3, $4, $5 FROM aliases WHERE model = $2 AND alias = 'live'"
      " ON CONFLICT (policy, model, pinned_revision, source_hash)"
      " DO UPDATE SET used_at = excluded.used_at",
      {use.policy, use.model, use.pinned_revision, use.source_hash,
       absl::ToUnixSeconds(transaction.GetCurrentTime())});
}

std::vector<PolicyUse> ListPolicyUses(Transaction& transaction, const std::string& policy) {
  std::vector<PolicyUse> uses;
  for (const ResultRow& row : transaction.ExecuteStatement(
           "SELECT model, pinned_revision, source_hash FROM policy_uses"
           " WHERE policy = $1 AND used_at >= $2"
           " ORDER BY model, pinned_revision, source_hash",
           {policy, absl::ToUnixSeconds(transaction.GetCurrentTime() - kPolicyUseLifetime)})) {
    uses.push_back({.model = row.text(0),
                    .policy = policy,
                    .pinned_revision = row.integer(1),
                    .source_hash = row.text(2)});
  }
  return uses;
}

void DeletePolicyUses(Transaction& transaction, const std::string& model) {
  transaction.ExecuteStatement("DELETE FROM policy_uses WHERE model = $1", {model});
}

}  // namespace minrisk::server
