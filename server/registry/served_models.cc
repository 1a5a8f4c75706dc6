#include "server/registry/served_models.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/models/model_memory.h"
#include "server/base/names.h"

namespace minrisk::server {

absl::StatusOr<std::shared_ptr<const LoadedModel>> LoadedModel::LoadFromProto(
    const v1::Model& stored, v1::Version record) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Model> model, Model::Load(stored));
  std::vector<int> mixture_sizes;
  for (const v1::Density& density : stored.generative().densities()) {
    if (const int size = density.mixture().components_size(); size > 1)
      mixture_sizes.push_back(size);
  }
  record.clear_outline();  // Duplicates the model's metadata.
  record.clear_aliases();  // Aliases are mutable.
  return std::make_shared<const LoadedModel>(LoadedModel{
      .model = model,
      .zero_one = Policy::MakeZeroOne(model->classes()),
      .record = std::move(record),
      .mixture_sizes = std::move(mixture_sizes),
      .memory_bytes = static_cast<int64_t>(EstimateModelBytes(stored, model->layout()))});
}

v1::Version LoadedModel::MakeVersionRecord() const {
  v1::Version version = record;
  version.set_contains_rows(model->contains_rows());
  *version.mutable_outline() = model->metadata();
  return version;
}

bool ServedModel::IsAliased(int64_t number) const {
  return std::ranges::any_of(aliases, [&](const auto& alias) { return alias.second == number; });
}

const ServedModel* ServedModels::FindModel(absl::string_view name) const {
  const auto found = models_.find(name);
  return found == models_.end() ? nullptr : found->second.get();
}

absl::StatusOr<ResolvedVersion> ServedModels::ResolveReference(absl::string_view reference) const {
  const VersionReference parsed = VersionReference::ParseReference(reference);
  const ServedModel* model = FindModel(parsed.name);
  if (model == nullptr) return UnknownNameError("model", parsed.name, GetKeys(models_));
  ResolvedVersion resolved{.model = parsed.name};
  ASSIGN_OR_RETURN(resolved.number, parsed.ResolveVersion(model->aliases));
  if (const auto version = model->versions.find(resolved.number);
      version != model->versions.end()) {
    resolved.in_memory = version->second.get();
    // Written at most once per clock_ value, to avoid contention between reader threads.
    if (resolved.in_memory->last_use < clock_) resolved.in_memory->last_use = clock_;
    return resolved;
  }
  const auto file = model->files.find(resolved.number);
  if (file == model->files.end()) return UnknownVersionError(parsed.name, resolved.number);
  resolved.file = &file->second;
  return resolved;
}

std::vector<std::string> ServedModels::ListUnusableModels() const {
  std::vector<std::string> names;
  for (const auto& [name, model] : models_) {
    for (const auto& [number, version] : model->versions) {
      if (!version->loaded.ok()) names.push_back(name);
    }
  }
  return names;
}

void ServedModels::PutModel(const std::string& name, ServedModel model) {
  ++clock_;
  if (model.aliases.empty()) {
    models_.erase(name);
    return;
  }
  if (const ServedModel* previous = FindModel(name)) {
    for (const auto& [number, version] : previous->versions) {
      const bool is_unchanged =
          model.files.contains(number) && model.files[number] == previous->files.at(number);
      if (is_unchanged && version->loaded.ok()) model.versions.try_emplace(number, version);
    }
  }
  models_[name] = std::make_shared<const ServedModel>(std::move(model));
}

bool ServedModels::AddIdleVersion(const std::string& name, int64_t number, const std::string& file,
                                  std::shared_ptr<const ServedModel::Version> version) {
  const ServedModel* model = FindModel(name);
  if (model == nullptr || model->versions.contains(number) || !model->files.contains(number) ||
      model->files.at(number) != file) {
    return false;
  }
  version->last_use = ++clock_;
  ServedModel updated = *model;
  updated.versions[number] = std::move(version);
  PutModel(name, std::move(updated));
  return true;
}

void ServedModels::EvictIdleVersions(int64_t bytes) {
  // The fixed memory cost of a version's records and drift counts.
  constexpr int64_t kOverheadBytes = 16 << 10;
  struct IdleVersion {
    int64_t last_use;
    std::shared_ptr<const ServedModel>* model;
    int64_t number;
    int64_t bytes;
  };
  std::vector<IdleVersion> idle;
  for (auto& [name, model] : models_) {
    for (const auto& [number, version] : model->versions) {
      if (model->IsAliased(number)) continue;
      idle.push_back({.last_use = version->last_use,
                      .model = &model,
                      .number = number,
                      .bytes = (*version->loaded)->memory_bytes + kOverheadBytes});
    }
  }
  std::ranges::sort(idle, std::greater(), &IdleVersion::last_use);
  for (const IdleVersion& version : idle) {
    if (version.bytes <= bytes) {
      bytes -= version.bytes;
      continue;
    }
    auto updated = std::make_shared<ServedModel>(**version.model);
    updated->versions.erase(version.number);
    *version.model = std::move(updated);
  }
}

}  // namespace minrisk::server
