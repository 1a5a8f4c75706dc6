#include "server/decisions/decision_log_reader.h"

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "core/base/errors.h"
#include "core/decision/answer.h"
#include "core/schema/levels.h"
#include "google/protobuf/util/message_differencer.h"
#include "server/base/errors.h"
#include "server/base/limits.h"
#include "server/base/names.h"
#include "server/decisions/requests.h"
#include "server/decisions/stored_decisions.h"
#include "server/registry/model_serialization.h"
#include "server/registry/resolved_policy.h"
#include "server/store/audit_records.h"
#include "server/store/decision_records.h"
#include "server/store/page.h"

namespace minrisk::server {
namespace {

constexpr double kReplayTolerance = 1e-9;

std::string FormatMissingDecision(const std::string& model, const std::string& id) {
  return absl::StrCat("the log of ", QuoteText(model), " has no decision ", QuoteText(id),
                      ". Check the id; the decision may have expired or been erased.");
}

// A page token has the time and the id of the previous page's last decision.
std::string EncodePageToken(const LogCursor& cursor) {
  return absl::StrCat(absl::ToUnixMicros(cursor.start), ":", cursor.after.FormatId());
}

absl::StatusOr<LogCursor> ParseCursor(const v1::ListDecisionsRequest& request) {
  LogCursor cursor = MakePeriodCursor(request);
  if (request.page_token().empty()) return cursor;
  const std::pair<absl::string_view, absl::string_view> token_fields =
      absl::StrSplit(request.page_token(), absl::MaxSplits(':', 1));
  int64_t time = 0;
  if (!absl::SimpleAtoi(token_fields.first, &time) || token_fields.second.empty()) {
    return InvalidPageTokenError(request.page_token());
  }
  cursor.start = absl::FromUnixMicros(time);
  cursor.after = DecisionKey::ParseId(token_fields.second);
  return cursor;
}

bool AreEqualResponses(const v1::DecideResponse& left, const v1::DecideResponse& right) {
  google::protobuf::util::DefaultFieldComparator comparator;
  comparator.set_float_comparison(google::protobuf::util::DefaultFieldComparator::APPROXIMATE);
  comparator.SetDefaultFractionAndMargin(kReplayTolerance, kReplayTolerance);
  google::protobuf::util::MessageDifferencer differencer;
  differencer.set_field_comparator(&comparator);
  return differencer.Compare(left, right);
}

// Each outcome's class name in the version that made the decision. Skips empty entries.
absl::StatusOr<std::vector<std::string>> MatchOutcomes(
    Transaction& transaction, const v1::ReportOutcomesRequest& request,
    std::span<const DecisionKey> keys, const std::map<DecisionKey, int64_t>& versions) {
  std::map<int64_t, std::vector<std::string>> classes_by_version;
  std::vector<std::string> matched(keys.size());
  CellErrorCollector errors;
  for (int i = 0; i < request.outcomes_size() && !errors.full(); ++i) {
    const v1::ReportedOutcome& outcome = request.outcomes(i);
    if (outcome.decision_id().empty() && outcome.class_name().empty()) continue;
    const int64_t row = int64_t{request.row_offset()} + i + 1;
    const auto version = versions.find(keys[i]);
    if (version == versions.end()) {
      errors.AddError(row, "decision_id",
                      FormatMissingDecision(request.model(), outcome.decision_id()));
      continue;
    }
    std::vector<std::string>& classes = classes_by_version[version->second];
    if (classes.empty()) {
      ASSIGN_OR_RETURN(
          const v1::Version version_info,
          DescribeVersion(ModelRecords(transaction, request.model()), version->second));
      classes.assign(version_info.outline().classes().begin(),
                     version_info.outline().classes().end());
    }
    if (const std::optional<size_t> match = MatchClass(outcome.class_name(), classes)) {
      matched[i] = classes[*match];
    } else if (!outcome.class_name().empty()) {
      errors.AddError(
          row, "class_name",
          absl::StrCat(QuoteText(outcome.class_name()), " is not a class of the version that",
                       " decided. Specify one of ", QuoteTexts(classes), "."));
    }
  }
  RETURN_IF_ERROR(errors.status());
  return matched;
}

}  // namespace

absl::StatusOr<v1::LoggedDecision> DecisionLogReader::FetchDecision(const Caller& caller,
                                                                    absl::string_view action,
                                                                    const std::string& model,
                                                                    const std::string& id) {
  RETURN_IF_ERROR(RequireExistingModel(models_, model));
  v1::LoggedDecision decision;
  RETURN_IF_ERROR(database_.RunWriteTransaction([&](Transaction& transaction) {
    auto found = FindDecision(DecisionRecords(transaction, model), id);
    if (!found) return NotFoundError(FormatMissingDecision(model, id));
    decision = *std::move(found);
    RecordAuditEvent(transaction, caller.name, action, absl::StrCat(model, " ", id));
    return absl::OkStatus();
  }));
  return decision;
}

absl::StatusOr<v1::GetDecisionResponse> DecisionLogReader::GetDecision(
    const Caller& caller, const v1::GetDecisionRequest& request) {
  v1::GetDecisionResponse response;
  ASSIGN_OR_RETURN(*response.mutable_decision(),
                   FetchDecision(caller, "GetDecision", request.model(), request.decision_id()));
  return response;
}

absl::StatusOr<v1::ListDecisionsResponse> DecisionLogReader::ListDecisions(
    const Caller& caller, const v1::ListDecisionsRequest& request) {
  RETURN_IF_ERROR(RequireExistingModel(models_, request.model()));
  ASSIGN_OR_RETURN(const int64_t page_size, GetPageSize(request));
  ASSIGN_OR_RETURN(std::optional<LogCursor> cursor, ParseCursor(request));
  v1::ListDecisionsResponse list;
  RETURN_IF_ERROR(database_.RunReadTransaction([&](Transaction& transaction) {
    const DecisionRecords records(transaction, request.model());
    for (v1::LoggedDecision& logged : ReadDecisionPage(records, cursor, page_size)) {
      *list.add_decisions() = std::move(logged);
    }
  }));
  if (cursor) list.set_next_page_token(EncodePageToken(*cursor));
  std::string subject = absl::StrCat(request.model(), ": ", list.decisions_size());
  if (!list.decisions().empty()) {
    absl::StrAppend(&subject, " from ", list.decisions(0).decision_id(), " to ",
                    list.decisions().rbegin()->decision_id());
  }
  RETURN_IF_ERROR(RecordAuditEvent(database_, caller.name, "ListDecisions", subject));
  return list;
}

absl::StatusOr<v1::DecideResponse> DecisionLogReader::RecomputeDecision(
    const std::string& model, const v1::LoggedDecision& decision) {
  const v1::DecideResponse& logged_response = decision.response();
  v1::DecideRequest request = decision.request();
  request.set_model(absl::StrCat(model, "@", logged_response.model_version()));
  if (!logged_response.reasons().empty()) request.set_with_reasons(true);
  if (logged_response.policy_revision() != 0) {
    request.set_policy(absl::StrCat(VersionReference::ParseReference(request.policy()).name, "@",
                                    logged_response.policy_revision()));
  }
  ASSIGN_OR_RETURN(const FoundVersion version, models_.FindVersion(request.model()));
  ASSIGN_OR_RETURN(const ResolvedPolicy resolved_policy,
                   ResolvePolicy(request, *version.loaded, policies_));
  v1::DecideResponse response;
  RETURN_IF_ERROR(Decide(*version.loaded->model, *resolved_policy.policy, request, response));
  response.set_model_version(version.number);
  response.set_policy_revision(resolved_policy.revision);
  response.set_decision_id(decision.decision_id());
  return response;
}

absl::StatusOr<v1::ReplayDecisionResponse> DecisionLogReader::ReplayDecision(
    const Caller& caller, const v1::ReplayDecisionRequest& request) {
  v1::ReplayDecisionResponse response;
  ASSIGN_OR_RETURN(*response.mutable_decision(),
                   FetchDecision(caller, "ReplayDecision", request.model(), request.decision_id()));
  ASSIGN_OR_RETURN(*response.mutable_replayed(),
                   RecomputeDecision(request.model(), response.decision()));
  response.set_same(AreEqualResponses(response.decision().response(), response.replayed()));
  return response;
}

absl::StatusOr<v1::EraseDecisionResponse> DecisionLogReader::EraseDecision(
    const Caller& caller, const v1::EraseDecisionRequest& request) {
  const std::string& model = request.model();
  RETURN_IF_ERROR(RequireExistingModel(models_, model));
  RETURN_IF_ERROR(database_.RunWriteTransaction([&](Transaction& transaction) {
    DecisionRecords records(transaction, model);
    const auto stored = records.FindDecision(DecisionKey::ParseId(request.decision_id()));
    if (stored && stored->is_erased()) return absl::OkStatus();
    if (!stored || stored->is_marker())
      return NotFoundError(FormatMissingDecision(model, request.decision_id()));
    records.EraseDecision(*stored);
    RecordAuditEvent(transaction, caller.name, "EraseDecision",
                     absl::StrCat(model, " ", request.decision_id()));
    return absl::OkStatus();
  }));
  return v1::EraseDecisionResponse();
}

absl::StatusOr<v1::ReportOutcomesResponse> DecisionLogReader::ReportOutcomes(
    const Caller& caller, const v1::ReportOutcomesRequest& request) {
  RETURN_IF_ERROR(RequireExistingModel(models_, request.model()));
  if (request.outcomes_size() > kMaxOutcomesPerCall) {
    return ResourceExhaustedError("the call has ", request.outcomes_size(),
                                  " outcomes, but the limit is ", kMaxOutcomesPerCall,
                                  ". Send them in chunks.");
  }
  std::vector<DecisionKey> keys;
  for (const v1::ReportedOutcome& outcome : request.outcomes()) {
    keys.push_back(DecisionKey::ParseId(outcome.decision_id()));
  }
  RETURN_IF_ERROR(database_.RunWriteTransaction([&](Transaction& transaction) -> absl::Status {
    DecisionRecords records(transaction, request.model());
    const std::map<DecisionKey, int64_t> versions = records.FindVersions(keys);
    ASSIGN_OR_RETURN(const std::vector<std::string> classes,
                     MatchOutcomes(transaction, request, keys, versions));
    records.SetOutcomes(keys, classes);
    RecordAuditEvent(transaction, caller.name, "ReportOutcomes",
                     absl::StrCat(request.model(), ": ", versions.size()));
    return absl::OkStatus();
  }));
  return v1::ReportOutcomesResponse();
}

}  // namespace minrisk::server
