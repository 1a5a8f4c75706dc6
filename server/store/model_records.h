// The stored versions and aliases of models. The rules for changing them are in registry/.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "minrisk/v1/registry.pb.h"
#include "server/store/database.h"
#include "server/store/page.h"

namespace minrisk::server {

// Maps each alias to a version number.
using Aliases = std::map<std::string, int64_t, std::less<>>;

// One model's records, within a transaction.
class ModelRecords {
 public:
  ModelRecords(Transaction& transaction, std::string model)
      : transaction_(transaction), model_(std::move(model)) {}

  // Up to `count` models whose names sort after `after`.
  static v1::ListModelsResponse ListModels(Transaction& transaction, absl::string_view after,
                                           int64_t count);

  static std::vector<std::string> ReadNames(Transaction& transaction);

  Transaction& transaction() const { return transaction_; }
  const std::string& model() const { return model_; }

  // Deletes all records except the version sequence and unfinished jobs. Like DeleteVersion, it
  // only expires the files, which EraseExpiredFiles then erases.
  void DeleteModel();

  // Stores `file` as the next version, and sets the model and number of `version`.
  void AddVersion(v1::Version& version, const std::string& file);
  // 0 if the model has no version.
  int64_t GetLatestNumber() const;
  bool HasVersion(int64_t number) const;
  std::optional<v1::Version> FindVersion(int64_t number) const;
  std::optional<std::string> FindFile(int64_t number) const;
  // Returns the file id for each version number.
  std::map<int64_t, std::string> ReadFiles() const;
  v1::ListVersionsResponse ListVersions(const Page& page) const;
  void DeleteVersion(int64_t number);

  Aliases ReadAliases() const;
  // Moves or removes an alias, and appends `move` to the history.
  void ApplyAliasMove(const v1::AliasMove& move);
  // Returns the target of `alias` before its latest promotion that has not been rolled back.
  std::optional<int64_t> FindRollbackTarget(absl::string_view alias) const;
  v1::ListAliasMovesResponse ListMoves(const Page& page) const;

 private:
  Transaction& transaction_;
  std::string model_;
};

}  // namespace minrisk::server
