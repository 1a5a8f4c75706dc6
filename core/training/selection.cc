#include "core/training/selection.h"

#include <algorithm>
#include <utility>

#include "core/base/status_macros.h"

namespace minrisk {
namespace {

// To replace a simpler configuration, a later one must reduce the log loss by these amounts per row
// and in total, which is unlikely by chance.
constexpr double kMinGainPerRow = 0.0002;
constexpr double kMinTotalGain = 3;

absl::StatusOr<SelectionResult> EvaluateCandidate(const CandidateConfig& config, TrainingSet sample,
                                                  const SelectionOptions& selection,
                                                  const Progress& progress) {
  const double planning_fraction = config.family->skips_preprocessing ? 0.95 : 0.5;
  SelectionResult candidate;
  candidate.config = config;
  ASSIGN_OR_RETURN(candidate.trainer,
                   CandidateTrainer::CreateTrainer(
                       config, std::move(sample), selection.metadata, selection.options,
                       progress.MakeSubrange(0, planning_fraction, "choosing settings")));
  if (!UsesCrossValidation(selection.options)) return candidate;
  absl::StatusOr<CrossValidationResult> cv_result = candidate.trainer->CrossValidate(
      selection.loss_evaluator, progress.MakeSubrange(planning_fraction, 1, "cross-validating"));
  if (cv_result.ok()) {
    candidate.cv_result = *std::move(cv_result);
  } else if (absl::IsInvalidArgument(cv_result.status())) {
    candidate.warnings.push_back(absl::StrCat(
        "There is no calibration, and no out-of-fold metrics: ", cv_result.status().message()));
  } else {
    return cv_result.status();
  }
  return candidate;
}

absl::StatusOr<SelectionResult> SelectBestInFamily(const Family& family, TrainingSet sample,
                                                   const SelectionOptions& selection,
                                                   const Progress& progress) {
  const std::vector<CandidateConfig> configs =
      ListCandidateConfigs(family, sample, selection.options);
  const double min_gain =
      std::max(kMinGainPerRow, kMinTotalGain * sample.GetUnitWeight() / sample.total_weight());
  SelectionResult best;
  for (size_t r = 0; r < configs.size(); ++r) {
    TrainingSet sample_copy = r + 1 < configs.size() ? sample : std::exchange(sample, {});
    ASSIGN_OR_RETURN(SelectionResult candidate,
                     EvaluateCandidate(configs[r], std::move(sample_copy), selection,
                                       progress.MakeStep(r, configs.size())));
    if (r == 0 && !candidate.cv_result) return candidate;
    if (r > 0 && (!candidate.cv_result || candidate.cv_result->metrics.log_loss() >
                                              best.cv_result->metrics.log_loss() - min_gain)) {
      continue;
    }
    best = std::move(candidate);
  }
  return best;
}

v1::Contender MakeContender(const SelectionResult& candidate) {
  v1::Contender contender;
  contender.set_family(candidate.config.family->name);
  contender.set_log_loss(candidate.cv_result->metrics.log_loss());
  contender.set_auc(candidate.cv_result->metrics.auc());
  if (candidate.cv_result->cost) contender.set_cost(*candidate.cv_result->cost);
  return contender;
}

// Lower is better. Without a loss evaluator every cost is 0.
std::pair<double, double> GetRankingKey(const v1::Contender& contender) {
  return {contender.cost(), contender.log_loss()};
}

}  // namespace

absl::StatusOr<SelectionResult> SelectBestCandidate(std::span<const Family* const> families,
                                                    TrainingSet sample,
                                                    const SelectionOptions& selection,
                                                    const Progress& progress) {
  if (selection.options.family() != kAutoFamily)
    return SelectBestInFamily(*families[0], std::move(sample), selection, progress);
  absl::StatusOr<SelectionResult> best;
  std::vector<v1::Contender> contenders;
  std::vector<std::string> warnings;
  for (size_t f = 0; f < families.size(); ++f) {
    const Progress step =
        progress.MakeStep(f, families.size()).MakeSubrange(0, 1, "comparing families");
    absl::StatusOr<SelectionResult> candidate =
        SelectBestInFamily(*families[f], sample, selection, step);
    if (candidate.ok() && !candidate->cv_result)
      candidate = InvalidArgumentError("it cannot be cross-validated on so few rows.");
    if (!candidate.ok()) {
      if (!absl::IsInvalidArgument(candidate.status())) return candidate;
      warnings.push_back(
          absl::StrCat(families[f]->name, " is left out: ", candidate.status().message()));
      if (!best.ok()) best = candidate.status();
      continue;
    }
    contenders.push_back(MakeContender(*candidate));
    std::ranges::stable_sort(contenders, {}, GetRankingKey);
    if (contenders[0].family() == families[f]->name) best = std::move(candidate);
  }
  if (best.ok()) {
    best->contenders = std::move(contenders);
    best->warnings = std::move(warnings);
  }
  return best;
}

}  // namespace minrisk
