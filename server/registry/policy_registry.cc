#include "server/registry/policy_registry.h"

#include <optional>
#include <ranges>
#include <utility>

#include "core/base/errors.h"
#include "core/policy/action_ranges.h"
#include "google/protobuf/util/message_differencer.h"
#include "server/base/errors.h"
#include "server/base/limits.h"
#include "server/base/names.h"
#include "server/base/protos.h"
#include "server/observability/log.h"
#include "server/registry/compatibility.h"
#include "server/store/audit_records.h"
#include "server/store/page.h"
#include "server/store/policy_records.h"

namespace minrisk::server {
namespace {

constexpr const char* kPolicyChangeKind = "policy";
constexpr size_t kMaxCachedRevisions = 16;

// Rejects unknown fields, since ignoring part of a policy would produce wrong decisions.
absl::StatusOr<Policy> LoadPolicyStrictly(const v1::Policy& definition) {
  v1::Policy recognized = definition;
  recognized.DiscardUnknownFields();
  if (recognized.ByteSizeLong() == definition.ByteSizeLong()) return Policy::Load(definition);
  return FailedPreconditionError(
      "the policy has a newer format, with fields that this server does not know.",
      " Upgrade minrisk-server.");
}

absl::StatusOr<std::shared_ptr<const LoadedPolicy>> LoadRevision(Transaction& transaction,
                                                                 const std::string& name,
                                                                 int64_t revision) {
  std::optional<v1::PolicyRevision> record = ReadRevision(transaction, name, revision);
  absl::StatusOr<Policy> policy =
      record ? LoadPolicyStrictly(record->policy())
             : absl::DataLossError("its record is damaged. Put the policy again.");
  RETURN_IF_ERROR(PrependLocation(absl::StrCat("policy ", name, "@", revision), policy.status()));
  return std::make_shared<const LoadedPolicy>(
      LoadedPolicy{.record = *std::move(record), .policy = *std::move(policy)});
}

// Stores `record` as the next revision. If the latest has an equal policy, copies that to `record`.
absl::Status StoreRevision(Transaction& transaction, v1::PolicyRevision& record,
                           const Policy& policy, bool force) {
  const int64_t latest = GetLatestRevision(transaction, record.name());
  if (auto stored = ReadRevision(transaction, record.name(), latest);
      stored &&
      google::protobuf::util::MessageDifferencer::Equals(stored->policy(), record.policy())) {
    record = *std::move(stored);
    return absl::OkStatus();
  }
  if (!force) RETURN_IF_ERROR(CheckRevisionCompatibility(transaction, record.name(), policy));
  record.set_revision(latest + 1);
  AddRevision(transaction, record);
  RecordAuditEvent(transaction, record.creator(), "PutPolicy",
                   absl::StrCat(record.name(), "@", record.revision()));
  ChangeFeed::RecordChange(transaction, kPolicyChangeKind, record.name());
  return absl::OkStatus();
}

absl::Status ValidatePutRequest(const v1::PutPolicyRequest& request) {
  RETURN_IF_ERROR(CheckName("policy", request.name()));
  if (request.name() == kZeroOne) {
    return InvalidArgumentError("the policy ", QuoteText(kZeroOne),
                                " is built in. Choose another name.");
  }
  if (std::cmp_greater(request.policy().ByteSizeLong(), kMaxPolicyBytes)) {
    return ResourceExhaustedError("the policy is larger than the limit of ",
                                  kMaxPolicyBytes / kMebibyte, " MiB. Use fewer actions.");
  }
  return absl::OkStatus();
}

}  // namespace

const LoadedPolicy* PolicyRegistry::RevisionCache::FindLoaded(int64_t revision) const {
  for (const auto& entry : std::views::reverse(loaded)) {
    if (entry->record.revision() == revision) return entry.get();
  }
  return nullptr;
}

void PolicyRegistry::RevisionCache::CacheRevision(std::shared_ptr<const LoadedPolicy> revision) {
  if (FindLoaded(revision->record.revision()) != nullptr) return;
  if (loaded.size() == kMaxCachedRevisions) {
    loaded.erase(loaded.begin() + (loaded.front()->record.revision() == latest ? 1 : 0));
  }
  loaded.push_back(std::move(revision));
}

PolicyRegistry::PolicyRegistry(Database& database, ChangeFeed& changes, PolicyUsage& usage)
    : database_(database), changes_(changes), usage_(usage) {
  changes.AddSubscriber(kPolicyChangeKind,
                        [this](Transaction& transaction, const std::string& name) {
                          ReloadPolicy(transaction, name);
                        });
}

void PolicyRegistry::ReloadPolicy(Transaction& transaction, const std::string& name) {
  const int64_t latest = GetLatestRevision(transaction, name);
  const auto revision = LoadRevision(transaction, name, latest);
  const std::scoped_lock lock(publish_mutex_);
  PolicyMap policies = *policies_.GetValue();
  RevisionCache& revisions = policies[name];
  if (latest <= revisions.latest) revisions.loaded.clear();  // After a restore or failover.
  revisions.latest = latest;
  if (latest == 0) {
    policies.erase(name);
  } else if (revision.ok()) {
    revisions.CacheRevision(*revision);
  } else {
    LogError("policy_unusable", {{"policy", name}, {"revision", latest}});
  }
  policies_.SetValue(std::move(policies));
}

std::shared_ptr<const LoadedPolicy> PolicyRegistry::FindInMemory(
    absl::string_view reference) const {
  const auto [name, tag, number] = VersionReference::ParseReference(reference);
  const std::shared_ptr<const PolicyMap> policies = policies_.GetValue();
  const auto found = policies->find(name);
  if (found == policies->end()) return nullptr;
  // Aliases the snapshot's thread-local reference count, since the revision's would be contended.
  return {policies, found->second.FindLoaded(tag ? number.value_or(0) : found->second.latest)};
}

absl::StatusOr<int64_t> PolicyRegistry::ResolveRevision(absl::string_view reference) const {
  const auto [name, tag, number] = VersionReference::ParseReference(reference);
  const std::shared_ptr<const PolicyMap> policies = policies_.GetValue();
  const auto found = policies->find(name);
  if (found == policies->end()) {
    if (name == kZeroOne)
      return InvalidArgumentError(QuoteText(name), " has no revisions. Omit the '@'.");
    std::vector<std::string> recognized = GetKeys(*policies);
    recognized.emplace_back(kZeroOne);
    return UnknownNameError("policy", name, std::move(recognized));
  }
  const int64_t latest = found->second.latest;
  const int64_t requested_revision = tag ? number.value_or(0) : latest;
  if (requested_revision >= 1 && requested_revision <= latest) return requested_revision;
  return NotFoundError("policy ", QuoteText(name), " has no revision ", QuoteText(tag.value_or("")),
                       ". Its latest is ", latest, ".");
}

absl::StatusOr<std::shared_ptr<const LoadedPolicy>> PolicyRegistry::FindPolicy(
    absl::string_view reference) const {
  if (auto in_memory = FindInMemory(reference)) return in_memory;
  if (absl::IsNotFound(ResolveRevision(reference).status())) changes_.PollIfAvailable();
  ASSIGN_OR_RETURN(const int64_t number, ResolveRevision(reference));
  const std::string name(VersionReference::ParseReference(reference).name);
  ASSIGN_OR_RETURN(auto revision, database_.RunReadTransaction([&](Transaction& reader) {
    return LoadRevision(reader, name, number);
  }));
  const std::scoped_lock lock(publish_mutex_);
  PolicyMap policies = *policies_.GetValue();
  if (policies.contains(name)) policies[name].CacheRevision(revision);
  policies_.SetValue(std::move(policies));
  return revision;
}

void PolicyRegistry::RecordUse(
    const ResolvedVersion& version, absl::string_view reference, int64_t revision,
    const google::protobuf::RepeatedPtrField<std::string>& unfetched) const {
  if (revision == 0) return;
  const VersionReference parsed = VersionReference::ParseReference(reference);
  // Clients pin the latest revision while scoring a file, which counts as a use of the latest.
  const bool is_pinned = parsed.tag && ResolveRevision(parsed.name).value_or(revision) != revision;
  PolicyUsage::UsageRecord use{.model = version.model,
                               .model_version = version.number,
                               .policy = parsed.name,
                               .pinned_revision = is_pinned ? revision : 0,
                               .unfetched_source = ""};
  usage_.RecordUse(use);
  for (const std::string& source : unfetched) {
    use.unfetched_source = source;
    usage_.RecordUse(use);
  }
}

absl::StatusOr<v1::PutPolicyResponse> PolicyRegistry::PutPolicy(
    const Caller& caller, const v1::PutPolicyRequest& request) {
  RETURN_IF_ERROR(ValidatePutRequest(request));
  ASSIGN_OR_RETURN(const Policy policy, LoadPolicyStrictly(request.policy()));
  v1::PutPolicyResponse response;
  v1::PolicyRevision& record = *response.mutable_revision();
  record.set_name(request.name());
  *record.mutable_policy() = request.policy();
  *record.mutable_create_time() = GetCurrentTimestamp();
  record.set_creator(caller.name);
  for (const v1::ActionRange& range : ComputeActionRanges(policy)) *record.add_ranges() = range;
  usage_.FlushUses();
  RETURN_IF_ERROR(database_.RunWriteTransaction([&](Transaction& transaction) {
    return StoreRevision(transaction, record, policy, request.force());
  }));
  LogInfo("policy_stored", {{"policy", record.name()}, {"revision", record.revision()}});
  RETURN_IF_ERROR(
      PrependLocation("the policy is stored, but not served yet", changes_.PollChanges()));
  return response;
}

absl::StatusOr<v1::GetPolicyResponse> PolicyRegistry::GetPolicy(
    const v1::GetPolicyRequest& request) const {
  v1::GetPolicyResponse response;
  if (request.policy() == kZeroOne) {
    response.mutable_revision()->set_name(request.policy());
    return response;
  }
  changes_.PollIfAvailable();
  ASSIGN_OR_RETURN(const auto found, FindPolicy(request.policy()));
  *response.mutable_revision() = found->record;
  return response;
}

absl::StatusOr<v1::ListPoliciesResponse> PolicyRegistry::ListPolicies(
    const v1::ListPoliciesRequest& request) const {
  ASSIGN_OR_RETURN(const int64_t size, GetPageSize(request));
  changes_.PollIfAvailable();
  const std::shared_ptr<const PolicyMap> policies = policies_.GetValue();
  v1::ListPoliciesResponse list;
  int64_t bytes = 0;
  for (auto next = policies->upper_bound(request.page_token()); next != policies->end(); ++next) {
    if (list.policies_size() == size || bytes >= kTargetPageBytes) {
      list.set_next_page_token(list.policies().rbegin()->name());
      break;
    }
    const auto& [name, revisions] = *next;
    v1::PolicyRevision& entry = *list.add_policies();
    if (const LoadedPolicy* latest = revisions.FindLoaded(revisions.latest)) entry = latest->record;
    entry.set_name(name);
    entry.set_revision(revisions.latest);
    bytes += static_cast<int64_t>(entry.ByteSizeLong());
  }
  return list;
}

}  // namespace minrisk::server
