#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "server/base/atomic_snapshot.h"
#include "server/registry/served_models.h"
#include "server/registry/version_loader.h"
#include "server/store/change_feed.h"
#include "server/store/model_records.h"

namespace minrisk::server {

// Keeps a version in memory for its own lifetime. It borrows from the reference string.
struct FoundVersion : ResolvedVersion {
  std::shared_ptr<const ServedModels> snapshot;
  std::shared_ptr<const LoadedModel> loaded;
};

// This replica's cache of the stored models, updated by the change feed. Thread-safe.
//
// A changed model is pending until all its aliased versions are loaded, and is then published
// atomically. Until then its previous state is served, and other changes are not blocked.
class ModelCache {
 public:
  // Unaliased versions are cached up to a total of `max_idle_bytes`.
  ModelCache(Database& database, ChangeFeed& changes, int64_t max_idle_bytes);

  // Notifies every replica's cache of a change to the model, if the transaction commits.
  static void RecordChange(const ModelRecords& records);

  // Call after the first ChangeFeed::PollChanges. Blocks until the aliased versions are loaded. A
  // corrupt version fails only the requests that use it, and is retried periodically.
  absl::Status StartCache();

  // Never blocks.
  std::shared_ptr<const ServedModels> snapshot() const { return snapshot_.GetValue(); }

  // Returns snapshot() after polling for changes to `model`, unless storage is unavailable.
  std::shared_ptr<const ServedModels> RefreshSnapshot(absl::string_view model);

  // Returns snapshot(), or the result of RefreshSnapshot if `reference` is not found in it.
  std::shared_ptr<const ServedModels> GetSnapshotFor(absl::string_view reference);

  // Blocks until every change to `model` that was committed before the call is served.
  absl::Status SyncModel(absl::string_view model);

  // Resolves and loads `reference`. Blocks on storage if it is unknown or not in memory.
  absl::StatusOr<FoundVersion> FindVersion(absl::string_view reference);

  VersionLoader& loader() { return loader_; }

 private:
  using PendingModel = std::shared_ptr<const ServedModel>;  // `versions` is empty.

  // Both require mutex_ to be held.
  void MarkPending(const std::string& name, ServedModel model);
  void PublishSnapshot();

  PendingModel FindPending(const std::string& name);
  // Loads and publishes the model `name`, if it is pending. On MakeUnavailableFailure it stays
  // pending.
  absl::Status LoadPendingModel(const std::string& name);
  void RunLoaderLoop(const std::stop_token& stop);
  void RetryUnusableVersions();

  ChangeFeed& changes_;
  const int64_t max_idle_bytes_;
  VersionLoader loader_;
  AtomicSnapshot<ServedModels> snapshot_;
  std::mutex mutex_;  // Guards the next four members. Never held during storage I/O.
  ServedModels models_;
  absl::flat_hash_map<std::string, PendingModel> pending_;
  std::deque<std::string> load_queue_;  // Pending models that no thread is loading yet.
  bool started_ = false;
  std::condition_variable_any became_pending_;
  std::vector<std::jthread> threads_;
};

}  // namespace minrisk::server
