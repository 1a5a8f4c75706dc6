#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "server/registry/served_models.h"
#include "server/store/database.h"

namespace minrisk::server {

// Loads versions into memory. Callers share one copy while it is referenced or loading; a failed
// load is retried. Thread-safe, and loads of different files do not block each other.
class VersionLoader {
 public:
  using VersionHandle = std::shared_ptr<const ServedModel::Version>;

  explicit VersionLoader(Database& database) : database_(database) {}

  // May block on storage, so call it outside any transaction. Never returns null.
  VersionHandle LoadVersion(const std::string& model, int64_t number, const std::string& file);

  // Caches `loaded`, so that later calls to LoadVersion do not read `file`.
  VersionHandle InsertLoadedModel(const std::string& file,
                                  const std::shared_ptr<const LoadedModel>& loaded);

 private:
  using LoadResult = absl::StatusOr<std::shared_ptr<const LoadedModel>>;

  struct LoadState {
    std::once_flag once;
    std::atomic<bool> failed = false;
    ServedModel::Version version;
  };

  VersionHandle GetOrLoad(const std::string& file, absl::FunctionRef<LoadResult()> load);
  std::shared_ptr<LoadState> GetOrCreateSlot(const std::string& file);

  Database& database_;
  std::mutex mutex_;  // Guards the members below.
  absl::flat_hash_map<std::string, std::weak_ptr<LoadState>> slots_;
  size_t slot_count_after_sweep_ = 0;
};

}  // namespace minrisk::server
