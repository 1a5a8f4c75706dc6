#include "core/models/scorecard/fit.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/base/parallel.h"
#include "core/base/status_macros.h"
#include "core/models/folds.h"
#include "core/models/scorecard/booster.h"
#include "core/models/scorecard/tables.h"

namespace minrisk::scorecard {
namespace {

// The fraction of the smooth fit's log-score, relative to the prior, that initializes boosting.
constexpr double kWarmStartFraction = 0.5;

// A round samples at most about this many rows. More would cost memory and barely reduce variance.
constexpr double kMaxRowsPerRound = 1'000'000;

// The peak memory of boosting on `problem`, and of the tables that the trees are added to.
size_t EstimateBoostingBytes(const ScorecardProblem& problem,
                             const ScorecardHyperparameters& hyperparameters, size_t run_count) {
  if (run_count == 0) return 0;
  // A vector of trees may have twice the capacity that it needs.
  const size_t tree_bytes = 2 * sizeof(Tree) * run_count * hyperparameters.rounds *
                            (problem.classes() - problem.first_fitted());
  size_t pair_cell_count = 0;
  for (const auto& [first, second] :
       hyperparameters.boost.pairs.value_or(std::vector<FeaturePair>())) {
    pair_cell_count += problem.data.features[first].cells() * problem.data.features[second].cells();
  }
  // A pair table is also held as a message, whose capacity may be twice its size.
  return tree_bytes + std::max(CountConcurrentTasks(run_count) * problem.score_matrix_bytes(),
                               3 * sizeof(double) * pair_cell_count * problem.classes());
}

}  // namespace

Columns<double> ComputeInitialScores(const ScorecardProblem& problem, const SmoothFit& smooth,
                                     const BinnedSample& data) {
  Columns<double> scores = smooth.ComputeScores(data);
  const std::vector<double> prior = problem.ComputePriorScores();
  for (size_t c = 0; c < scores.count(); ++c) {
    for (double& score : std::span(scores[c], scores.rows())) {
      score = std::lerp(prior[c], score, kWarmStartFraction);
    }
  }
  return scores;
}

absl::StatusOr<v1::Scorecard> FitScorecard(const BinnedSample& data, const Constraints& constraints,
                                           const ScorecardHyperparameters& hyperparameters,
                                           const Progress& progress) {
  const ScorecardProblem problem{data, constraints, data.sample.weights};
  const std::vector<PriorBasis> bases(data.features.begin(), data.features.end());
  RETURN_IF_ERROR(progress.CheckMemory(SmoothFit::EstimateBytes(problem)));
  SmoothFit smooth(problem, bases);
  RETURN_IF_ERROR(smooth.FitCoefficients(hyperparameters.penalty, hyperparameters.tolerance,
                                         progress.MakeSubrange(0, 0.2)));

  std::vector<std::vector<Tree>> runs(hyperparameters.boosted_fraction > 0 ? hyperparameters.runs
                                                                           : 0);
  const BinnedSubsample scored(data, SelectScoredRows(data.sample, hyperparameters.boost.seed));
  const ScorecardProblem boosting{scored.data(), constraints, scored.data().sample.weights};
  RETURN_IF_ERROR(
      progress.CheckMemory(EstimateBoostingBytes(boosting, hyperparameters, runs.size())));
  RETURN_IF_ERROR(ParallelFor(runs.size(), [&](size_t run) {
    BoostOptions options = hyperparameters.boost;
    options.seed += run;
    options.tree_parameters.row_fraction =
        std::min(options.tree_parameters.row_fraction,
                 kMaxRowsPerRound / static_cast<double>(boosting.rows()));
    Booster booster(boosting, ComputeInitialScores(problem, smooth, boosting.data), options);
    const Progress step = progress.MakeSubrange(0.2, 1).MakeStep(run, runs.size());
    for (int round = 0; round < hyperparameters.rounds; ++round) {
      RETURN_IF_ERROR(step.MakeStep(round, hyperparameters.rounds).ReportFraction(0));
      booster.RunRound();
    }
    runs[run] = booster.TakeTrees();
    return absl::OkStatus();
  }));

  const double smooth_fraction = std::lerp(1, kWarmStartFraction, hyperparameters.boosted_fraction);
  const std::vector<double> prior = problem.ComputePriorScores();
  ScoreTables tables = smooth.tables();
  for (size_t c = 0; c < problem.classes(); ++c) {
    tables.intercept[c] = std::lerp(prior[c], tables.intercept[c], smooth_fraction);
    for (Columns<double>& table : tables.main_effects) {
      for (double& score : std::span(table[c], table.rows())) score *= smooth_fraction;
    }
  }
  for (const std::vector<Tree>& trees : runs) {
    for (const Tree& tree : trees)
      AddTree(tree, hyperparameters.boosted_fraction / hyperparameters.runs, data, tables);
  }
  return SerializeTables(tables, data);
}

}  // namespace minrisk::scorecard
