// Immutable in-memory snapshots of the models, for inference.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/models/model.h"
#include "core/policy/policy.h"
#include "minrisk/v1/model.pb.h"
#include "minrisk/v1/registry.pb.h"

namespace minrisk::server {

// A validated model in memory.
struct LoadedModel {
  // Fully validates `stored`, as Model::Load does.
  static absl::StatusOr<std::shared_ptr<const LoadedModel>> LoadFromProto(const v1::Model& stored,
                                                                          v1::Version record);

  // Returns `record` with the model's metadata and contains_rows added.
  v1::Version MakeVersionRecord() const;

  std::shared_ptr<const Model> model;
  Policy zero_one;
  v1::Version record;              // Creation time, checksum, size and creator.
  std::vector<int> mixture_sizes;  // For each class with more than one component.
  int64_t memory_bytes = 0;        // An upper estimate.
};

// One model's aliases and versions.
struct ServedModel {
  struct Version {
    absl::StatusOr<std::shared_ptr<const LoadedModel>> loaded;  // Or the load error.
    mutable std::atomic<int64_t> last_use = 0;                  // A value of ServedModels::clock_.
  };

  bool IsAliased(int64_t number) const;

  absl::btree_map<std::string, int64_t> aliases;
  std::map<int64_t, std::string> files;  // The file id of every version.
  // The versions in memory, including every aliased version.
  absl::btree_map<int64_t, std::shared_ptr<const Version>> versions;
};

// The target of a reference such as "credit@live". It borrows from the reference string and from
// the ServedModels that resolved it.
struct ResolvedVersion {
  absl::string_view model;
  int64_t number = 0;
  const ServedModel::Version* in_memory = nullptr;
  const std::string* file = nullptr;  // Set if `in_memory` is null.
};

class ServedModels {
 public:
  // Null if there is no such model.
  const ServedModel* FindModel(absl::string_view name) const;

  // NotFoundError, with the closest name, for an unknown model, alias or version. Updates last_use.
  absl::StatusOr<ResolvedVersion> ResolveReference(absl::string_view reference) const;

  // Returns the model name of each aliased version that failed to load.
  std::vector<std::string> ListUnusableModels() const;

  // Replaces the model `name`, or removes it if `model` has no alias. Loaded versions stay cached.
  void PutModel(const std::string& name, ServedModel model);

  // Returns false if the version is already in memory, or was deleted.
  bool AddIdleVersion(const std::string& name, int64_t number, const std::string& file,
                      std::shared_ptr<const ServedModel::Version> version);

  // Evicts unaliased versions, except the most recently used that fit in `bytes`.
  void EvictIdleVersions(int64_t bytes);

 private:
  absl::flat_hash_map<std::string, std::shared_ptr<const ServedModel>> models_;
  // A logical clock, incremented on each change. That resolution suffices for LRU eviction.
  int64_t clock_ = 0;
};

}  // namespace minrisk::server
