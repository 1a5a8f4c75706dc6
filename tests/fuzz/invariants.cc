#include "tests/fuzz/invariants.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/analysis/drift_counter.h"
#include "core/decision/answer.h"
#include "core/wire/frames.h"
#include "core/wire/inference.h"
#include "tests/fuzz/seeds.h"
#include "tests/fuzz/target.h"

namespace minrisk::fuzz {
namespace {

// A flagged row's posterior is the model's priors, which sum to 1 only within this tolerance.
constexpr double kSumTolerance = 1.001e-6;

bool IsFinite(double value) { return std::isfinite(value); }
bool IsNumber(double value) { return !std::isnan(value); }
bool IsNotNegative(double value) { return value >= 0; }

void RequireAllValues(const google::protobuf::RepeatedField<double>& values,
                      bool (*predicate)(double), absl::string_view invariant) {
  RequireInvariant(std::ranges::all_of(values, predicate), invariant);
}

void RequireDistribution(const std::vector<double>& probabilities) {
  double sum = 0;
  for (const double probability : probabilities) sum += probability;
  RequireInvariant(
      std::ranges::all_of(probabilities, IsNotNegative) && std::abs(sum - 1) <= kSumTolerance,
      "probabilities sum to 1");
}

template <typename Response>
void CheckScoredRows(const Response& response) {
  for (int row = 0; row < response.flags_size(); ++row) {
    std::vector<double> posterior;
    for (const v1::Column& entry : response.posterior()) {
      posterior.push_back(entry.numbers().values(row));
    }
    RequireDistribution(posterior);
  }
  RequireAllValues(response.scores(), IsFinite, "scores are finite");
  RequireAllValues(response.novelties(), IsNumber, "novelties are not NaN");
}

void CheckDrift(const v1::Drift& drift) {
  for (const v1::Shift& shift : drift.features())
    RequireInvariant(IsFinite(shift.psi()), "PSI is finite");
  RequireInvariant(IsFinite(drift.score().psi()), "the score's PSI is finite");
}

template <typename Request>
Request MakeRequestWithRows(const v1::Table& rows) {
  Request request;
  *request.mutable_rows() = rows;
  return request;
}

}  // namespace

bool CheckDecisions(const Model& model, const Policy& policy,
                    const v1::DecideBatchRequest& request) {
  const absl::StatusOr<DriftBins> bins = DriftBins::FromMetadata(model.metadata());
  std::optional<DriftCounter> drift_counter;
  if (IsAccepted(bins.status())) drift_counter.emplace(*bins);
  v1::DecideBatchResponse response;
  std::optional<DriftSample> sample;
  if (drift_counter) sample.emplace(*drift_counter);
  const ServingOptions options{.drift_sample = sample ? &*sample : nullptr};
  if (!IsAccepted(ServeDecisions(model, policy, request, response, options))) return false;
  if (sample) sample->CommitCounts();
  CheckScoredRows(response);
  for (const int32_t action : response.actions().codes()) {
    RequireInvariant(action >= 0 && action < std::ssize(policy.actions()),
                     "the action is in the policy");
  }
  for (const v1::Column& risks : response.risks()) {
    RequireAllValues(risks.numbers().values(), IsFinite, "risks are finite");
  }
  for (const v1::Reasons& row : response.reasons()) {
    for (const v1::Reason& reason : row.reasons())
      RequireInvariant(reason.push() > 0, "push is above 0");
  }
  for (const v1::BatchAdvice& advice : response.advice()) {
    RequireAllValues(advice.values(), IsFinite, "a source's value is finite");
    RequireAllValues(advice.values(), IsNotNegative, "a source's value is not negative");
  }
  if (drift_counter) CheckDrift(bins->ComputeDrift(drift_counter->DrainCounts()));
  return true;
}

bool CheckDecision(const Model& model, const Policy& policy, const v1::DecideRequest& request) {
  v1::DecideResponse response;
  if (!IsAccepted(Decide(model, policy, request, response))) return false;
  std::vector<double> posterior;
  for (const auto& [name, probability] : response.posterior()) posterior.push_back(probability);
  RequireDistribution(posterior);
  RequireInvariant(response.risks().contains(response.action()), "the action is in the policy");
  for (const auto& [action, risk] : response.risks())
    RequireInvariant(IsFinite(risk), "risks are finite");
  for (const v1::Advice& advice : response.advice()) {
    RequireInvariant(IsFinite(advice.value()) && advice.value() >= 0,
                     "a source's value is 0 or more");
  }
  return true;
}

bool CheckPredictions(const Model& model, const v1::Table& rows) {
  v1::PredictBatchResponse response;
  if (!IsAccepted(Predict(model, MakeRequestWithRows<v1::PredictBatchRequest>(rows), response)))
    return false;
  CheckScoredRows(response);
  return true;
}

bool CheckExplanations(const Model& model, const v1::Table& rows) {
  v1::ExplainBatchResponse response;
  if (!IsAccepted(Explain(model, MakeRequestWithRows<v1::ExplainBatchRequest>(rows), response)))
    return false;
  for (const v1::Explanation& entry : response.explanations()) {
    RequireInvariant(IsNumber(entry.log_odds()), "log_odds is not NaN");
    RequireInvariant(IsNumber(entry.base()), "base is not NaN");
    RequireAllValues(entry.contributions(), IsNumber, "contributions are not NaN");
    for (const v1::Responsibilities& mixture : entry.responsibilities()) {
      RequireDistribution({mixture.shares().begin(), mixture.shares().end()});
    }
  }
  return true;
}

bool CheckDensities(const Model& model, const v1::Table& rows) {
  v1::GetDensityBatchResponse response;
  if (!IsAccepted(
          GetDensity(model, MakeRequestWithRows<v1::GetDensityBatchRequest>(rows), response))) {
    return false;
  }
  for (const v1::Column& entry : response.log_densities()) {
    RequireAllValues(entry.numbers().values(), IsNumber, "log_densities are not NaN");
  }
  RequireAllValues(response.log_evidence(), IsNumber, "log_evidence is not NaN");
  return true;
}

bool CheckSample(const Model& model, const v1::SampleRequest& request) {
  v1::SampleResponse response;
  if (!IsAccepted(DrawSample(model, request, response))) return false;
  RequireOk(CountRows(response.rows()).status());
  for (const v1::Column& column : response.rows().columns()) {
    RequireAllValues(
        column.numbers().values(), [](double value) { return !std::isinf(value); },
        "a sampled value is finite or missing");
  }
  return true;
}

void CheckEveryCall(const Model& model) {
  const v1::Table rows = MakeRowsForModel(model);
  CheckPredictions(model, rows);
  CheckExplanations(model, rows);
  CheckDensities(model, rows);
  v1::SampleRequest sample;
  sample.set_count(3);
  CheckSample(model, sample);

  const absl::StatusOr<Policy> policy = Policy::Load(MakePolicyForModel(model));
  if (!IsAccepted(policy.status())) return;
  auto batch = MakeRequestWithRows<v1::DecideBatchRequest>(rows);
  batch.set_with_reasons(true);
  CheckDecisions(model, *policy, batch);
  v1::DecideRequest single;
  *single.mutable_row() = ExtractFirstRow(rows);
  if (model.novelty_model()) single.add_unfetched("bureau");
  CheckDecision(model, *policy, single);
}

}  // namespace minrisk::fuzz
