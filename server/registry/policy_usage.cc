#include "server/registry/policy_usage.h"

#include <string>
#include <utility>

#include "absl/hash/hash.h"
#include "server/base/crypto.h"
#include "server/base/errors.h"
#include "server/base/periodic.h"

namespace minrisk::server {
namespace {

constexpr std::chrono::seconds kUseFlushInterval(1);
constexpr std::chrono::hours kUseRefreshInterval(1);

}  // namespace

PolicyUsage::PolicyUsage(Database& database)
    : database_(database),
      flusher_(StartPeriodicThread(kUseFlushInterval, [this] { FlushUses(); })) {}

PolicyUsage::~PolicyUsage() {
  flusher_ = {};
  FlushUses();
}

void PolicyUsage::RecordUse(const UsageRecord& use) {
  const size_t hash = absl::HashOf(use.model, use.model_version, use.policy, use.pinned_revision,
                                   use.unfetched_source);
  if (recorded_hashes_.GetValue()->contains(hash)) return;
  const std::scoped_lock lock(mutex_);
  pending_.insert(
      {.model = std::string(use.model),
       .policy = std::string(use.policy),
       .pinned_revision = use.pinned_revision,
       .source_hash = use.unfetched_source.empty() ? "" : ComputeSha256(use.unfetched_source)});
  absl::flat_hash_set<size_t> hashes = *recorded_hashes_.GetValue();
  hashes.insert(hash);
  recorded_hashes_.SetValue(std::move(hashes));
}

void PolicyUsage::FlushUses() {
  const std::scoped_lock flush_lock(flush_mutex_);
  std::unique_lock lock(mutex_);
  if (Clock::now() - reset_time_ >= kUseRefreshInterval) {
    reset_time_ = Clock::now();
    recorded_hashes_.SetValue({});
  }
  std::set<PolicyUse> uses = std::exchange(pending_, {});
  lock.unlock();
  if (uses.empty()) return;
  const absl::Status status = CatchExceptions([&] {
    return database_.RunAppendTransaction([&](Transaction& transaction) {
      for (const PolicyUse& use : uses) PutPolicyUse(transaction, use);
    });
  });
  if (status.ok()) return;
  lock.lock();
  pending_.merge(uses);
}

}  // namespace minrisk::server
