#include "server/registry/version_loader.h"

#include <utility>

#include "server/base/errors.h"
#include "server/registry/model_serialization.h"

namespace minrisk::server {

VersionLoader::VersionHandle VersionLoader::LoadVersion(const std::string& model, int64_t number,
                                                        const std::string& file) {
  return GetOrLoad(file, [&]() -> LoadResult {
    ASSIGN_OR_RETURN(StoredVersion stored, ReadVersion(database_, model, number));
    return LoadedModel::LoadFromProto(stored.model, std::move(stored.record));
  });
}

VersionLoader::VersionHandle VersionLoader::InsertLoadedModel(
    const std::string& file, const std::shared_ptr<const LoadedModel>& loaded) {
  return GetOrLoad(file, [&] { return loaded; });
}

VersionLoader::VersionHandle VersionLoader::GetOrLoad(const std::string& file,
                                                      absl::FunctionRef<LoadResult()> load) {
  const std::shared_ptr<LoadState> slot = GetOrCreateSlot(file);
  std::call_once(slot->once, [&] {
    slot->version.loaded = CatchExceptions(load);
    slot->failed = !slot->version.loaded.ok();
  });
  return {slot, &slot->version};
}

std::shared_ptr<VersionLoader::LoadState> VersionLoader::GetOrCreateSlot(const std::string& file) {
  const std::scoped_lock lock(mutex_);
  if (slots_.size() > 2 * slot_count_after_sweep_) {
    absl::erase_if(slots_, [](const auto& entry) { return entry.second.expired(); });
    slot_count_after_sweep_ = slots_.size();
  }
  std::shared_ptr<LoadState> slot = slots_[file].lock();
  if (slot == nullptr || slot->failed) slots_[file] = slot = std::make_shared<LoadState>();
  return slot;
}

}  // namespace minrisk::server
