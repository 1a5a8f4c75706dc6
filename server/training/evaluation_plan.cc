#include "server/training/evaluation_plan.h"

#include <set>
#include <span>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/schema/rows.h"
#include "core/schema/units.h"
#include "server/base/errors.h"
#include "server/base/names.h"
#include "server/decisions/known_outcomes.h"
#include "server/registry/model_serialization.h"

namespace minrisk::server {
namespace {

// Logged requests are in the units of `serving_version`.
absl::Status CheckUnits(std::span<const EvaluationCandidate> candidates,
                        const v1::Version& serving_version) {
  for (const EvaluationCandidate& candidate : candidates) {
    const std::vector<std::string> conflicts =
        DescribeScaleMismatches(candidate.model->metadata(), serving_version.outline());
    if (conflicts.empty()) continue;
    return FailedPreconditionError(candidate.name,
                                   " cannot be evaluated on the requests that version ",
                                   serving_version.number(), " served: ", conflicts.front(),
                                   ". Specify another period, or a file in its training units.");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<EvaluationPlan> EvaluationPlan::PreparePlan(const v1::EvaluateRequest& request,
                                                           ModelCache& models,
                                                           const PolicyRegistry& policies) {
  EvaluationPlan plan(request);
  RETURN_IF_ERROR(plan.AddCandidate(request.model(), models));
  if (!request.against().empty()) RETURN_IF_ERROR(plan.AddCandidate(request.against(), models));
  if (request.rule_case() != v1::EvaluateRequest::RULE_NOT_SET) {
    ASSIGN_OR_RETURN(plan.resolved_policy_,
                     ResolvePolicy(request, *plan.loaded_.front(), policies));
  }
  if (request.has_logged() && request.options().label().empty()) {
    const std::string& label = plan.loaded_.front()->model->metadata().training().options().label();
    plan.options_.set_label(label.empty() ? "(outcome)" : label);
  }
  RETURN_IF_ERROR(
      CheckEvaluation(plan.candidates_, plan.resolved_policy_.policy.get(), plan.options_));
  return plan;
}

absl::Status EvaluationPlan::AddCandidate(const std::string& reference, ModelCache& models) {
  RETURN_IF_ERROR(models.SyncModel(VersionReference::ParseReference(reference).name));
  ASSIGN_OR_RETURN(const FoundVersion version, models.FindVersion(reference));
  loaded_.push_back(version.loaded);
  candidates_.push_back({.name = absl::StrCat(version.model, "@", version.number),
                         .model = version.loaded->model.get()});
  return absl::OkStatus();
}

v1::EvaluateRequest EvaluationPlan::MakePinnedRequest() const {
  v1::EvaluateRequest pinned = *request_;
  pinned.set_model(candidates_.front().name);
  if (candidates_.size() > 1) pinned.set_against(candidates_.back().name);
  if (resolved_policy_.revision != 0)
    pinned.set_policy(absl::StrCat(resolved_policy_.name, "@", resolved_policy_.revision));
  return pinned;
}

absl::StatusOr<v1::Evaluation> EvaluationPlan::RunEvaluation(const Frame& table,
                                                             const Progress& progress) const {
  ASSIGN_OR_RETURN(
      v1::Evaluation evaluation,
      EvaluateModels(table, candidates_, resolved_policy_.policy.get(), options_, progress));
  evaluation.set_policy_revision(resolved_policy_.revision);
  return evaluation;
}

absl::StatusOr<v1::Evaluation> EvaluationPlan::RunOnDecisionLog(Database& database,
                                                                const Progress& progress) const {
  std::set<std::string> fields = {options_.weight(), options_.group(), options_.time()};
  const auto add_fields = [&](const auto& names) { fields.insert(names.begin(), names.end()); };
  add_fields(options_.audit());
  if (resolved_policy_.policy != nullptr) add_fields(resolved_policy_.policy->fields());
  for (const EvaluationCandidate& candidate : candidates_) {
    add_fields(candidate.model->layout().ListFeatureNames());
    add_fields(candidate.model->metadata().training().options().audit());
  }
  const std::string model(VersionReference::ParseReference(request_->model()).name);
  ASSIGN_OR_RETURN(const KnownOutcomes outcomes,
                   ReadKnownOutcomes(database, model, request_->logged(), options_.label(), fields,
                                     progress.MakeSubrange(0, 0, "reading the log")));
  for (const int64_t number : outcomes.versions) {
    ASSIGN_OR_RETURN(const v1::Version serving_version,
                     database.RunReadTransaction([&](Transaction& transaction) {
                       return DescribeVersion(ModelRecords(transaction, model), number);
                     }));
    RETURN_IF_ERROR(CheckUnits(candidates_, serving_version));
  }
  ASSIGN_OR_RETURN(v1::Evaluation evaluation, RunEvaluation(outcomes.table, progress));
  evaluation.mutable_notes()->Add(outcomes.warnings.begin(), outcomes.warnings.end());
  return evaluation;
}

}  // namespace minrisk::server
