#include "core/models/scorecard/search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "core/base/parallel.h"
#include "core/base/status_macros.h"
#include "core/models/folds.h"
#include "core/models/scorecard/cross_validator.h"
#include "tbb/parallel_for.h"

namespace minrisk::scorecard {
namespace {

constexpr double kTolerance = 1e-5;

// For widely overlapping classes, a few trees with a low learning rate and wide ramps are best. For
// fine structure, many trees with a high learning rate are, decorrelated by random thresholds.
constexpr std::array kTreePresets = {
    TreeHyperparameters{.learning_rate = 0.05,
                        .leaf_penalty = 1,
                        .thresholds = kMaxCells,
                        .ramp = 0.25,
                        .row_fraction = 0.6},
    TreeHyperparameters{.learning_rate = 0.25,
                        .leaf_penalty = 0.3,
                        .thresholds = 2,
                        .ramp = 0.04,
                        .row_fraction = 0.9},
};

// The learning rate grows with the square root of the work (rows times fitted classes), and
// linearly for large row counts, because the gradient noise decreases.
constexpr double kWorkAtBaseRate = 5000;
constexpr double kRowsAtBaseRate = 10'000;
constexpr double kMaxLearningRate = 0.7;

// Above this row count, ramps narrow as threshold estimates become more precise. Wide ramps would
// oversmooth discontinuities that the data support.
constexpr double kRowsAtBaseRamp = 5000;

// The preset and the pairs are selected by pilot runs, with the learning rate times this factor.
constexpr double kPilotRateFactor = 4;

// A later preset must lower the loss by this fraction, since the first is less likely to overfit.
constexpr double kPresetMargin = 0.02;

// Boosting stops after this many rounds without improvement.
constexpr int kPilotEarlyStoppingRounds = 30;
constexpr int kEarlyStoppingRounds = 80;

constexpr int kBlendSteps = 10;

// Averaging several runs reduces overfitting, so the round count can be higher by this factor.
constexpr double kRoundCountFactor = 1.1;

// `folds`, `runs` and `preset_count` decrease as the data grows, since averaging helps less and the
// presets differ less. Even counts use two cores fully.
struct SearchBudget {
  int folds;
  int runs;
  size_t preset_count;
};

double CountFittedScores(const ScorecardProblem& problem) {
  return static_cast<double>(problem.rows() * (problem.classes() - problem.first_fitted()));
}

SearchBudget ChooseSearchBudget(const ScorecardProblem& problem) {
  const size_t preset_count = problem.rows() < 60'000 ? kTreePresets.size() : 1;
  if (CountFittedScores(problem) < 15'000) return {6, 4, preset_count};
  return {CountFittedScores(problem) < 60'000 ? 4 : 2, 2, preset_count};
}

TreeHyperparameters ScaleLearningRate(TreeHyperparameters tree_parameters, double factor) {
  tree_parameters.learning_rate =
      std::min(tree_parameters.learning_rate * factor, kMaxLearningRate);
  return tree_parameters;
}

TreeHyperparameters ScaleForRowCount(TreeHyperparameters tree_parameters,
                                     const ScorecardProblem& problem) {
  const auto rows = static_cast<double>(problem.rows());
  tree_parameters.ramp /= std::sqrt(std::max(1.0, rows / kRowsAtBaseRamp));
  return ScaleLearningRate(tree_parameters,
                           std::max({1.0, std::sqrt(CountFittedScores(problem) / kWorkAtBaseRate),
                                     rows / kRowsAtBaseRate}));
}

std::vector<FeaturePair> SelectBestPairs(const PairGains& gains, size_t max_pairs) {
  std::vector<FeaturePair> pairs;
  for (const auto& [pair, gain] : gains) pairs.push_back(pair);
  std::ranges::sort(pairs, {},
                    [&](const FeaturePair& pair) { return std::pair(-gains.at(pair), pair); });
  pairs.resize(std::min(max_pairs, pairs.size()));
  return pairs;
}

// The best preset, and each fold's split gain per feature pair when all pairs are allowed.
struct PilotSearchResult {
  TreeHyperparameters tree_parameters;
  std::vector<PairGains> gains;
};

absl::StatusOr<PilotSearchResult> RunPilotSearch(const CrossValidator& validation,
                                                 const ScorecardProblem& problem, uint64_t seed,
                                                 const Progress& progress) {
  const SearchBudget budget = ChooseSearchBudget(problem);
  PilotSearchResult best;
  double best_loss = std::numeric_limits<double>::infinity();
  for (size_t s = 0; s < budget.preset_count; ++s) {
    const TreeHyperparameters tree_parameters = ScaleForRowCount(kTreePresets[s], problem);
    std::vector<BoostOptions> options(
        budget.folds, {ScaleLearningRate(tree_parameters, kPilotRateFactor), std::nullopt});
    for (BoostOptions& fold : options) fold.seed = seed++;
    ASSIGN_OR_RETURN(BoostingResult boosted,
                     validation.BoostFolds(options, kPilotEarlyStoppingRounds,
                                           progress.MakeStep(s, budget.preset_count)));
    if (boosted.loss >= (1 - kPresetMargin) * best_loss) continue;
    best_loss = boosted.loss;
    best = {tree_parameters, std::move(boosted.gains)};
  }
  return best;
}

// Sets the boosted_fraction that minimizes the held-out loss, and that blend's log-scores.
void ChooseBlend(const CrossValidator& validation, const Columns<double>& boosted,
                 SearchResult& search) {
  Columns<double> smooth = validation.ComputeSmoothOutOfFoldScores();
  std::array<double, kBlendSteps + 1> losses{};
  tbb::parallel_for(0, kBlendSteps + 1, [&](int step) {
    losses[step] =
        validation.ComputeBlendLoss(smooth, boosted, static_cast<double>(step) / kBlendSteps);
  });
  const auto best = std::ranges::min_element(losses) - losses.begin();
  search.hyperparameters.boosted_fraction = static_cast<double>(best) / kBlendSteps;
  for (size_t c = 0; c < smooth.count(); ++c) {
    BlendScores({smooth[c], smooth.rows()}, boosted[c], search.hyperparameters.boosted_fraction,
                smooth[c]);
  }
  search.out_of_fold = std::move(smooth);
}

// The peak memory of the search, where `full` has all rows and `scored` those with scores.
size_t EstimateSearchBytes(const ScorecardProblem& full, const ScorecardProblem& scored,
                           size_t fold_count) {
  // The folds that are not running hold their parameters, about a sixth of a running fit.
  const size_t fit_bytes = SmoothFit::EstimateBytes(full);
  return fold_count * fit_bytes / 6 + std::max(CountConcurrentTasks(fold_count) * fit_bytes,
                                               (fold_count + 1) * scored.score_matrix_bytes());
}

}  // namespace

absl::StatusOr<SearchResult> ChooseHyperparameters(const BinnedSample& data,
                                                   const Constraints& constraints, size_t max_pairs,
                                                   uint64_t seed, const Progress& progress) {
  const RowSelection scored_rows = SelectScoredRows(data.sample, seed);
  const BinnedSubsample scored(data, scored_rows);
  const ScorecardProblem problem{scored.data(), constraints, scored_rows.weights};
  const SearchBudget budget = ChooseSearchBudget(problem);
  RETURN_IF_ERROR(progress.CheckMemory(
      EstimateSearchBytes({data, constraints, data.sample.weights}, problem, budget.folds)));
  CrossValidator validation(data, scored.data(), scored_rows, constraints, budget.folds, seed);
  SearchResult search;
  ScorecardHyperparameters& hyperparameters = search.hyperparameters;
  hyperparameters.tolerance = kTolerance;
  ASSIGN_OR_RETURN(hyperparameters.penalty,
                   validation.FitSmoothFolds(kTolerance, progress.MakeSubrange(0, 0.2)));
  ASSIGN_OR_RETURN(const PilotSearchResult pilot,
                   RunPilotSearch(validation, problem, seed, progress.MakeSubrange(0.2, 0.6)));

  // Each fold uses only the pairs that it selected: other folds were trained on its held-out rows.
  std::vector<BoostOptions> options;
  PairGains pooled;
  for (const PairGains& gains : pilot.gains) {
    options.push_back(
        {pilot.tree_parameters, SelectBestPairs(gains, max_pairs), ~seed - options.size()});
    for (const auto& [pair, gain] : gains) pooled[pair] += gain;
  }
  ASSIGN_OR_RETURN(
      const BoostingResult boosted,
      validation.BoostFolds(options, kEarlyStoppingRounds, progress.MakeSubrange(0.6, 1)));
  hyperparameters.boost = {pilot.tree_parameters, SelectBestPairs(pooled, max_pairs), seed};
  // The round count for the full training set is that of a fold, scaled by the ratio of their rows.
  hyperparameters.rounds =
      static_cast<int>(kRoundCountFactor * boosted.rounds * budget.folds / (budget.folds - 1));
  hyperparameters.runs = budget.runs;
  ChooseBlend(validation, boosted.out_of_fold, search);
  return search;
}

}  // namespace minrisk::scorecard
