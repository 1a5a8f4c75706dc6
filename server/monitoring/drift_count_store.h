#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "core/analysis/drift_counter.h"
#include "server/base/atomic_snapshot.h"
#include "server/registry/served_models.h"
#include "server/store/database.h"

namespace minrisk::server {

// The retention period of drift counts.
inline constexpr int64_t kDriftRetentionHours = 720;

inline constexpr double kMinRowsPerRelease = 100;

// Hours since 1970.
int64_t GetCurrentHour();

// This replica's counts of decided rows. It saves them to the registry every few seconds, and when
// it is destroyed. While that fails they accumulate in memory. Thread-safe.
//
// A caller's rows reach the reported bins only kMinRowsPerRelease or more at a time, so the
// difference between two reports never shows one applicant. Callers are counted separately, so that
// one cannot pad another's rows with known ones and subtract those.
class DriftCountStore {
 public:
  explicit DriftCountStore(Database& database);
  ~DriftCountStore();

  // Null if the version has no training summary. Valid for as long as the caller holds `model`.
  // Never blocks on storage, and takes a contended lock only on a caller's first call to a model.
  DriftCounter* GetCounter(const ResolvedVersion& version,
                           const std::shared_ptr<const Model>& model, const std::string& caller);

  absl::Status PersistCounts();

 private:
  struct VersionCounts;
  // An entry outlives its model until it is saved, and does not keep the model in memory.
  using CountsByCaller = absl::flat_hash_map<std::string, std::shared_ptr<VersionCounts>>;
  using CountsByModel = std::map<std::weak_ptr<const Model>, CountsByCaller, std::owner_less<>>;

  VersionCounts& FindOrCreateCounts(const ResolvedVersion& version,
                                    const std::shared_ptr<const Model>& model,
                                    const std::string& caller);
  absl::Status SaveCounts(const std::vector<VersionCounts*>& entries);
  void RemoveModels(const std::vector<std::weak_ptr<const Model>>& models);

  Database& database_;
  std::mutex save_mutex_;     // Guards the entries' fields, except their counters.
  std::mutex entries_mutex_;  // Held to replace entries_, and never while blocked on storage.
  AtomicSnapshot<CountsByModel> entries_;
  std::jthread save_thread_;
};

}  // namespace minrisk::server
