#include "server/store/policy_records.h"

#include <vector>

namespace minrisk::server {

std::vector<std::string> ListPolicyNames(Transaction& transaction) {
  std::vector<std::string> names;
  for (const ResultRow& row : transaction.ExecuteStatement(
           "SELECT DISTINCT name FROM policy_revisions ORDER BY name", {})) {
    names.push_back(row.text(0));
  }
  return names;
}

int64_t GetLatestRevision(Transaction& transaction, const std::string& name) {
  return *transaction.QueryInteger(
      "SELECT COALESCE(MAX(revision), 0) FROM policy_revisions WHERE name = $1", {name});
}

std::optional<v1::PolicyRevision> ReadRevision(Transaction& transaction, const std::string& name,
                                               int64_t revision) {
  const std::vector<ResultRow> rows = transaction.ExecuteStatement(
      "SELECT record FROM policy_revisions WHERE name = $1 AND revision = $2", {name, revision});
  v1::PolicyRevision record;
  if (rows.empty() || !record.ParseFromString(rows.front().text(0))) return std::nullopt;
  return record;
}

void AddRevision(Transaction& transaction, const v1::PolicyRevision& revision) {
  transaction.ExecuteStatement(
      "INSERT INTO policy_revisions VALUES ($1, $2, $3)",
      {revision.name(), revision.revision(), Blob{revision.SerializeAsString()}});
}

}  // namespace minrisk::server
