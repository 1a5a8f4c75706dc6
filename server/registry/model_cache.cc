#include "server/registry/model_cache.h"

#include <chrono>
#include <utility>

#include "core/base/parallel.h"
#include "server/base/errors.h"
#include "server/base/names.h"
#include "server/base/periodic.h"
#include "server/observability/log.h"

namespace minrisk::server {
namespace {

constexpr const char* kModelChangeKind = "model";
constexpr int kLoaderThreadCount = 4;
constexpr std::chrono::milliseconds kOutageRetryDelay(250);
constexpr std::chrono::seconds kUnusableRetryInterval(5);

bool IsUnusable(const ServedModel* model, int64_t number) {
  return model != nullptr && model->versions.contains(number) &&
         !model->versions.at(number)->loaded.ok();
}

void LogNewlyUnusable(const std::string& name, const ServedModel* previous,
                      const ServedModel& current) {
  for (const auto& [number, version] : current.versions) {
    if (version->loaded.ok() || IsUnusable(previous, number)) continue;
    LogError("version_unusable",
             {{"model", name},
              {"version", number},
              {"code", absl::StatusCodeToString(version->loaded.status().code())}});
  }
}

}  // namespace

ModelCache::ModelCache(Database& database, ChangeFeed& changes, int64_t max_idle_bytes)
    : changes_(changes), max_idle_bytes_(max_idle_bytes), loader_(database) {
  changes.AddSubscriber(kModelChangeKind, [this](Transaction& transaction,
                                                 const std::string& name) {
    const ModelRecords records(transaction, name);
    const Aliases aliases = records.ReadAliases();
    ServedModel model{
        .aliases = {aliases.begin(), aliases.end()}, .files = records.ReadFiles(), .versions = {}};
    const std::scoped_lock lock(mutex_);
    MarkPending(name, std::move(model));
  });
}

void ModelCache::RecordChange(const ModelRecords& records) {
  ChangeFeed::RecordChange(records.transaction(), kModelChangeKind, records.model());
}

absl::Status ModelCache::StartCache() {
  std::unique_lock lock(mutex_);
  const std::deque<std::string> names = std::exchange(load_queue_, {});
  lock.unlock();
  RETURN_IF_ERROR(ParallelFor(names.size(), [&](size_t i) { return LoadPendingModel(names[i]); }));
  lock.lock();
  started_ = true;
  PublishSnapshot();
  for (int i = 0; i < kLoaderThreadCount; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) { RunLoaderLoop(stop); });
  }
  threads_.push_back(
      StartPeriodicThread(kUnusableRetryInterval, [this] { RetryUnusableVersions(); }));
  return absl::OkStatus();
}

std::shared_ptr<const ServedModels> ModelCache::GetSnapshotFor(absl::string_view reference) {
  if (auto models = snapshot(); !absl::IsNotFound(models->ResolveReference(reference).status()))
    return models;
  return RefreshSnapshot(VersionReference::ParseReference(reference).name);
}

std::shared_ptr<const ServedModels> ModelCache::RefreshSnapshot(absl::string_view model) {
  changes_.PollIfAvailable();
  if (changes_.is_available()) LoadPendingModel(std::string(model)).IgnoreError();
  return snapshot();
}

absl::Status ModelCache::SyncModel(absl::string_view model) {
  RETURN_IF_ERROR(changes_.PollChanges());
  return LoadPendingModel(std::string(model));
}

absl::StatusOr<FoundVersion> ModelCache::FindVersion(absl::string_view reference) {
  const std::shared_ptr<const ServedModels> models = GetSnapshotFor(reference);
  ASSIGN_OR_RETURN(const ResolvedVersion version, models->ResolveReference(reference));
  if (version.in_memory != nullptr) {
    ASSIGN_OR_RETURN(auto loaded, version.in_memory->loaded);
    return FoundVersion{version, models, std::move(loaded)};
  }
  const std::string name(version.model);
  const VersionLoader::VersionHandle handle =
      loader_.LoadVersion(name, version.number, *version.file);
  ASSIGN_OR_RETURN(auto loaded, handle->loaded);
  const std::scoped_lock lock(mutex_);
  if (models_.AddIdleVersion(name, version.number, *version.file, handle)) PublishSnapshot();
  return FoundVersion{version, models, std::move(loaded)};
}

void ModelCache::MarkPending(const std::string& name, ServedModel model) {
  if (pending_.insert_or_assign(name, std::make_shared<ServedModel>(std::move(model))).second) {
    load_queue_.push_back(name);
    became_pending_.notify_one();
  }
}

void ModelCache::PublishSnapshot() {
  if (!started_) return;  // One snapshot per model would make startup time quadratic.
  models_.EvictIdleVersions(max_idle_bytes_);
  snapshot_.SetValue(models_);
}

ModelCache::PendingModel ModelCache::FindPending(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  const auto found = pending_.find(name);
  return found == pending_.end() ? nullptr : found->second;
}

absl::Status ModelCache::LoadPendingModel(const std::string& name) {
  std::vector<VersionLoader::VersionHandle> handle;  // Keeps loaded versions alive across retries.
  while (const PendingModel target = FindPending(name)) {
    ServedModel model = *target;
    for (const auto& [alias, number] : model.aliases) {
      const auto& version =
          handle.emplace_back(loader_.LoadVersion(name, number, model.files[number]));
      const absl::Status& status = version->loaded.status();
      if (absl::IsUnavailable(status)) return status;
      if (absl::IsNotFound(status))
        RETURN_IF_ERROR(changes_.PollChanges());  // Deleted concurrently.
      model.versions[number] = version;
    }
    const std::scoped_lock lock(mutex_);
    if (!pending_.contains(name) || pending_.at(name) != target) continue;
    LogNewlyUnusable(name, models_.FindModel(name), model);
    models_.PutModel(name, std::move(model));
    PublishSnapshot();
    pending_.erase(name);
  }
  return absl::OkStatus();
}

void ModelCache::RunLoaderLoop(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (became_pending_.wait(lock, stop, [&] { return !load_queue_.empty(); }) &&
         !stop.stop_requested()) {
    std::string name = std::move(load_queue_.front());
    load_queue_.pop_front();
    lock.unlock();
    const bool succeeded = CatchExceptions([&] { return LoadPendingModel(name); }).ok();
    if (!succeeded) std::this_thread::sleep_for(kOutageRetryDelay);
    lock.lock();
    if (!succeeded) load_queue_.push_back(std::move(name));
  }
}

void ModelCache::RetryUnusableVersions() {
  const std::scoped_lock lock(mutex_);
  for (const std::string& name : models_.ListUnusableModels()) {
    if (pending_.contains(name)) continue;
    ServedModel model = *models_.FindModel(name);
    model.versions.clear();
    MarkPending(name, std::move(model));
  }
}

}  // namespace minrisk::server
