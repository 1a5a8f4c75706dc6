#include "server/store/model_records.h"

#include "absl/strings/str_cat.h"
#include "server/base/limits.h"
#include "server/store/files.h"
#include "server/store/job_records.h"
#include "server/store/policy_use_records.h"
#include "server/store/schema.h"

namespace minrisk::server {
namespace {

// Aliases are mutable, so they are not stored in a version's record.
v1::Version AttachAliases(v1::Version version, const Aliases& aliases) {
  for (const auto& [alias, number] : aliases) {
    if (number == version.number()) version.add_aliases(alias);
  }
  return version;
}

}  // namespace

v1::ListModelsResponse ModelRecords::ListModels(Transaction& transaction, absl::string_view after,
                                                int64_t count) {
  std::vector<ResultRow> rows = transaction.ExecuteStatement(
      "SELECT model, MAX(number) FROM versions WHERE model > $1"
      " GROUP BY model ORDER BY model LIMIT $2",
      {after, count + 1});
  v1::ListModelsResponse list;
  list.set_next_page_token(TruncateToPage(rows, count));
  for (const ResultRow& row : rows) {
    v1::RegisteredModel& model = *list.add_models();
    model.set_name(row.text(0));
    model.set_latest_version(row.integer(1));
    for (const auto& [alias, number] : ModelRecords(transaction, model.name()).ReadAliases()) {
      (*model.mutable_aliases())[alias] = number;
    }
  }
  return list;
}

std::vector<std::string> ModelRecords::ReadNames(Transaction& transaction) {
  std::vector<std::string> names;
  for (const ResultRow& row :
       transaction.ExecuteStatement("SELECT DISTINCT model FROM aliases", {})) {
    names.push_back(row.text(0));
  }
  return names;
}

void ModelRecords::DeleteModel() {
  transaction_.ExecuteStatement(
      "UPDATE files SET expires = 0 WHERE id IN (SELECT file FROM versions WHERE model = $1)",
      {model_});
  transaction_.ExecuteStatement("DELETE FROM versions WHERE model = $1", {model_});
  transaction_.ExecuteStatement("DELETE FROM alias_moves WHERE model = $1", {model_});
  DeletePolicyUses(transaction_, model_);
  JobRecords(transaction_).DeleteFinishedJobs(model_);
}

void ModelRecords::AddVersion(v1::Version& version, const std::string& file) {
  version.set_model(model_);
  version.set_number(IncrementSequence(transaction_, absl::StrCat("versions/", model_)));
  transaction_.ExecuteStatement(
      "INSERT INTO versions VALUES ($1, $2, $3, $4)",
      {model_, version.number(), file, Blob{version.SerializeAsString()}});
  FileRecords(transaction_, file).DisableExpiry();
}

int64_t ModelRecords::GetLatestNumber() const {
  return *transaction_.QueryInteger(
      "SELECT COALESCE(MAX(number), 0) FROM versions WHERE model = $1", {model_});
}

bool ModelRecords::HasVersion(int64_t number) const { return FindFile(number).has_value(); }

std::optional<v1::Version> ModelRecords::FindVersion(int64_t number) const {
  const std::vector<ResultRow> rows = transaction_.ExecuteStatement(
      "SELECT record FROM versions WHERE model = $1 AND number = $2", {model_, number});
  if (rows.empty()) return std::nullopt;
  return AttachAliases(rows.front().message<v1::Version>(0), ReadAliases());
}

std::optional<std::string> ModelRecords::FindFile(int64_t number) const {
  const std::vector<ResultRow> rows = transaction_.ExecuteStatement(
      "SELECT file FROM versions WHERE model = $1 AND number = $2", {model_, number});
  return rows.empty() ? std::nullopt : std::optional(rows.front().text(0));
}

std::map<int64_t, std::string> ModelRecords::ReadFiles() const {
  std::map<int64_t, std::string> files;
  for (const ResultRow& row : transaction_.ExecuteStatement(
           "SELECT number, file FROM versions WHERE model = $1", {model_})) {
    files[row.integer(0)] = row.text(1);
  }
  return files;
}

v1::ListVersionsResponse ModelRecords::ListVersions(const Page& page) const {
  v1::ListVersionsResponse list;
  int64_t bytes = 0;
  for (const ResultRow& row :
       transaction_.ExecuteStatement("SELECT number FROM versions WHERE model = $1 AND number < $2"
                                     " ORDER BY number DESC LIMIT $3",
                                     {model_, page.before_id, page.size + 1})) {
    if (list.versions_size() == page.size || bytes >= kTargetPageBytes) {
      list.set_next_page_token(absl::StrCat(list.versions().rbegin()->number()));
      break;
    }
    if (std::optional<v1::Version> version = FindVersion(row.integer(0))) {
      bytes += static_cast<int64_t>(version->ByteSizeLong());
      *list.add_versions() = *std::move(version);
    }
  }
  return list;
}

void ModelRecords::DeleteVersion(int64_t number) {
  if (const auto file = FindFile(number)) FileRecords(transaction_, *file).MarkExpired();
  transaction_.ExecuteStatement("DELETE FROM versions WHERE model = $1 AND number = $2",
                                {model_, number});
}

Aliases ModelRecords::ReadAliases() const {
  Aliases aliases;
  for (const ResultRow& row : transaction_.ExecuteStatement(
           "SELECT alias, number FROM aliases WHERE model = $1", {model_})) {
    aliases[row.text(0)] = row.integer(1);
  }
  return aliases;
}

void ModelRecords::ApplyAliasMove(const v1::AliasMove& move) {
  const bool removal = move.to_version() == 0;
  if (removal) {
    transaction_.ExecuteStatement("DELETE FROM aliases WHERE model = $1 AND alias = $2",
                                  {model_, move.alias()});
    transaction_.ExecuteStatement(
        "UPDATE alias_moves SET undo_to = 0 WHERE model = $1 AND alias = $2",
        {model_, move.alias()});
  } else {
    transaction_.ExecuteStatement(
        "INSERT INTO aliases VALUES ($1, $2, $3)"
        " ON CONFLICT (model, alias) DO UPDATE SET number = $3",
        {model_, move.alias(), move.to_version()});
  }
  if (move.rollback()) {
    transaction_.ExecuteStatement(
        "UPDATE alias_moves SET undo_to = 0 WHERE model = $1 AND id ="
        " (SELECT MAX(id) FROM alias_moves WHERE model = $1 AND alias = $2 AND undo_to > 0)",
        {model_, move.alias()});
  }
  const int64_t undo_to = removal || move.rollback() ? 0 : move.from_version();
  transaction_.ExecuteStatement("INSERT INTO alias_moves VALUES ($1, $2, $3, $4, $5)",
                                {model_, IncrementSequence(transaction_, "alias_moves"),
                                 move.alias(), undo_to, Blob{move.SerializeAsString()}});
}

std::optional<int64_t> ModelRecords::FindRollbackTarget(absl::string_view alias) const {
  return transaction_.QueryInteger(
      "SELECT undo_to FROM alias_moves WHERE model = $1 AND alias = $2 AND undo_to > 0"
      " ORDER BY id DESC LIMIT 1",
      {model_, alias});
}

v1::ListAliasMovesResponse ModelRecords::ListMoves(const Page& page) const {
  std::vector<ResultRow> rows = transaction_.ExecuteStatement(
      "SELECT id, record FROM alias_moves WHERE model = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
      {model_, page.before_id, page.size + 1});
  v1::ListAliasMovesResponse list;
  list.set_next_page_token(TruncateToPage(rows, page.size));
  for (const ResultRow& row : rows) *list.add_moves() = row.message<v1::AliasMove>(1);
  return list;
}

}  // namespace minrisk::server
