#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <set>
#include <thread>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "server/base/atomic_snapshot.h"
#include "server/store/database.h"
#include "server/store/policy_use_records.h"

namespace minrisk::server {

// Records which policies this replica's callers use with which models, for the compatibility check.
// Each distinct use is stored within a second, and again every hour while it recurs. Thread-safe.
class PolicyUsage {
 public:
  struct UsageRecord {
    absl::string_view model;
    // Distinguishes a recreated model, whose stored uses were deleted, from its predecessor.
    int64_t model_version = 0;
    absl::string_view policy;
    int64_t pinned_revision = 0;  // 0 for the latest revision.
    absl::string_view unfetched_source;
  };

  explicit PolicyUsage(Database& database);
  ~PolicyUsage();

  // Never waits for storage. A repeated use takes no contended lock and allocates nothing.
  void RecordUse(const UsageRecord& use);

  // Stores the pending uses. If storage fails, they stay pending. Call it outside any transaction.
  void FlushUses();

 private:
  using Clock = std::chrono::steady_clock;

  Database& database_;
  std::mutex flush_mutex_;  // Held while waiting for storage.
  std::mutex mutex_;        // Guards the next three members.
  std::set<PolicyUse> pending_;
  AtomicSnapshot<absl::flat_hash_set<size_t>> recorded_hashes_;  // Read without mutex_.
  Clock::time_point reset_time_ = Clock::now();  // When recorded_hashes_ was cleared.
  std::jthread flusher_;
};

}  // namespace minrisk::server
