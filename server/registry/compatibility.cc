#include "server/registry/compatibility.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/analysis/model_compatibility.h"
#include "core/analysis/policy_compatibility.h"
#include "core/base/errors.h"
#include "server/base/crypto.h"
#include "server/base/errors.h"
#include "server/base/names.h"
#include "server/registry/model_serialization.h"
#include "server/store/policy_records.h"
#include "server/store/policy_use_records.h"

namespace minrisk::server {
namespace {

// OK if there are no `differences`.
absl::Status RejectDifferences(absl::string_view summary, std::span<const std::string> differences,
                               absl::string_view remedy) {
  // Keeps the remedy within the length limit of a gRPC status message.
  constexpr size_t kMaxListedCount = 5;
  if (differences.empty()) return absl::OkStatus();
  const auto listed = differences.first(std::min(differences.size(), kMaxListedCount));
  const size_t omitted_count = differences.size() - listed.size();
  return FailedPreconditionError(
      summary, ": ", absl::StrJoin(listed, "; "),
      omitted_count == 0 ? "" : absl::StrCat("; and ", omitted_count, " more"), ". ", remedy);
}

std::string FormatVersion(const v1::Version& version) {
  return absl::StrCat(version.model(), "@", version.number());
}

// Nullopt if the revision is absent or unusable, and so has no callers to break.
std::optional<Policy> TryLoadPolicy(Transaction& transaction, const std::string& name,
                                    int64_t revision) {
  const std::optional<v1::PolicyRevision> record = ReadRevision(transaction, name, revision);
  if (!record) return std::nullopt;
  absl::StatusOr<Policy> policy = Policy::Load(record->policy());
  return policy.ok() ? std::optional(*std::move(policy)) : std::nullopt;
}

// The revisions of the policy `name` that callers of `model` may be using.
std::set<int64_t> ListUsedRevisions(Transaction& transaction, const std::string& name,
                                    const std::string& model) {
  const int64_t latest = GetLatestRevision(transaction, name);
  const std::vector<PolicyUse> uses = ListPolicyUses(transaction, name);
  if (uses.empty()) return {latest};
  std::set<int64_t> revisions;
  for (const PolicyUse& use : uses) {
    if (use.model != model) continue;
    revisions.insert(use.pinned_revision == 0 ? latest : use.pinned_revision);
  }
  return revisions;
}

absl::Status CheckReplacement(const ModelRecords& records, const v1::AliasMove& move,
                              const v1::Version& candidate, absl::string_view remedy) {
  ASSIGN_OR_RETURN(const v1::Version current, DescribeVersion(records, move.from_version()));
  std::vector<std::string> differences =
      FindModelIncompatibilities(current.outline(), candidate.outline());
  Transaction& transaction = records.transaction();
  for (const std::string& name : ListPolicyNames(transaction)) {
    for (const int64_t revision : ListUsedRevisions(transaction, name, records.model())) {
      const std::optional<Policy> policy = TryLoadPolicy(transaction, name, revision);
      if (!policy) continue;
      differences.append_range(FindBrokenPolicyInputs(absl::StrCat(name, "@", revision), *policy,
                                                      current.outline(), candidate.outline()));
    }
  }
  return RejectDifferences(
      absl::StrCat(FormatVersion(candidate), " would break the callers of ", FormatVersion(current),
                   ", which stays ", QuoteText(move.alias())),
      differences, remedy);
}

// A challenger receives the requests of the live version.
absl::Status CheckChallengerInputs(const ModelRecords& records, const v1::Version& candidate,
                                   absl::string_view remedy) {
  ASSIGN_OR_RETURN(const v1::Version live,
                   DescribeVersion(records, records.ReadAliases()[std::string(kLiveAlias)]));
  return RejectDifferences(
      absl::StrCat(FormatVersion(candidate), " would misread the requests of the live version"),
      FindInputIncompatibilities(live.outline(), candidate.outline()), remedy);
}

// The versions that aliases serve to callers, and with `include_latest` the latest one, which may
// be awaiting promotion. Omits corrupt versions and those that `change` is not relevant to.
std::vector<v1::Version> ReadRelevantVersions(const ModelRecords& records,
                                              const PolicyChange& change, bool include_latest) {
  std::set<int64_t> numbers;
  for (const auto& [alias, number] : records.ReadAliases()) {
    if (alias != kChallengerAlias) numbers.insert(number);
  }
  if (include_latest) numbers.insert(records.GetLatestNumber());
  std::vector<v1::Version> versions;
  for (const int64_t number : numbers) {
    try {
      std::optional<v1::Version> version = records.FindVersion(number);
      if (version && IsRelevantModel(change, version->outline())) {
        versions.push_back(*std::move(version));
      }
    } catch (const CorruptRecordError&) {
      continue;
    }
  }
  return versions;
}

absl::Status RejectRevision(const std::string& name, const v1::Version& version,
                            std::span<const std::string> problems) {
  return RejectDifferences(absl::StrCat("the policy ", QuoteText(name), " is incompatible with ",
                                        FormatVersion(version)),
                           problems,
                           "Correct the policy. If the change is intended, put it with force.");
}

// Reports the problems with the closest model, unless some model has none.
absl::Status CheckUnusedPolicy(Transaction& transaction, const std::string& name,
                               const PolicyChange& change) {
  absl::Status closest_status;
  size_t min_problem_count = SIZE_MAX;
  for (const std::string& model : ModelRecords::ReadNames(transaction)) {
    for (const v1::Version& version :
         ReadRelevantVersions(ModelRecords(transaction, model), change, /*include_latest=*/true)) {
      const auto problems = FindPolicyIncompatibilities(change, version.outline(), {});
      if (problems.empty()) return absl::OkStatus();
      if (problems.size() >= min_problem_count) continue;
      min_problem_count = problems.size();
      closest_status = RejectRevision(name, version, problems);
    }
  }
  return closest_status;
}

// For each model whose callers use the latest revision, the sources that they leave unfetched.
std::map<std::string, std::vector<std::string>> ReadUnfetchedSourcesByModel(
    Transaction& transaction, const std::string& name, const Policy& current) {
  std::map<std::string, std::string> sources_by_hash;
  for (const v1::Source& source : current.sources()) {
    sources_by_hash[ComputeSha256(source.name())] = source.name();
  }
  std::map<std::string, std::vector<std::string>> sources_by_model;
  for (const PolicyUse& use : ListPolicyUses(transaction, name)) {
    if (use.pinned_revision != 0) continue;
    std::vector<std::string>& sources = sources_by_model[use.model];
    const auto found = sources_by_hash.find(use.source_hash);
    if (found != sources_by_hash.end()) sources.push_back(found->second);
  }
  return sources_by_model;
}

}  // namespace

absl::Status CheckMoveCompatibility(const ModelRecords& records, const v1::AliasMove& move) {
  const bool replaces = move.from_version() != 0 && move.from_version() != move.to_version();
  if (!replaces && move.alias() != kChallengerAlias) return absl::OkStatus();
  const std::string remedy =
      absl::StrCat("If the change is intended, update the callers and policies, then ",
                   move.rollback() ? "roll back" : "promote it", " with force.");
  ASSIGN_OR_RETURN(const v1::Version candidate, DescribeVersion(records, move.to_version()));
  if (replaces) RETURN_IF_ERROR(CheckReplacement(records, move, candidate, remedy));
  if (move.alias() != kChallengerAlias) return absl::OkStatus();
  return CheckChallengerInputs(records, candidate, remedy);
}

absl::Status CheckRevisionCompatibility(Transaction& transaction, const std::string& name,
                                        const Policy& candidate) {
  const std::optional<Policy> current =
      TryLoadPolicy(transaction, name, GetLatestRevision(transaction, name));
  const PolicyChange change{.current = current ? &*current : nullptr, .candidate = candidate};
  if (!current) return CheckUnusedPolicy(transaction, name, change);
  const auto sources_by_model = ReadUnfetchedSourcesByModel(transaction, name, *current);
  if (sources_by_model.empty()) return CheckUnusedPolicy(transaction, name, change);
  for (const auto& [model, sources] : sources_by_model) {
    for (const v1::Version& version :
         ReadRelevantVersions(ModelRecords(transaction, model), change, /*include_latest=*/false)) {
      RETURN_IF_ERROR(RejectRevision(
          name, version, FindPolicyIncompatibilities(change, version.outline(), sources)));
    }
  }
  return absl::OkStatus();
}

}  // namespace minrisk::server
