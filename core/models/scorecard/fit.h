// Fits a scorecard with fixed hyperparameters.
#pragma once

#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/models/scorecard/problem.h"
#include "core/models/scorecard/smooth.h"
#include "core/models/scorecard/tree_builder.h"
#include "minrisk/v1/scorecard.pb.h"

namespace minrisk::scorecard {

// The log-scores are (1 - boosted_fraction) S + boosted_fraction B, where S is a SmoothFit and B
// the mean of `runs` Booster runs.
struct ScorecardHyperparameters {
  // Of the SmoothFit.
  double penalty = 0;
  double tolerance = 0;

  double boosted_fraction = 0;
  BoostOptions boost;
  int rounds = 0;
  int runs = 0;
};

// Returns the initial log-scores for boosting: halfway from the prior to the smooth fit. Trees then
// need not approximate smooth effects with steps, and can still deviate from them. `smooth` was
// fitted to `problem`, and `data` has the rows to score.
Columns<double> ComputeInitialScores(const ScorecardProblem& problem, const SmoothFit& smooth,
                                     const BinnedSample& data);

// The smooth fit uses all rows. Boosting needs a score per row and class, so it uses those of
// SelectScoredRows.
absl::StatusOr<v1::Scorecard> FitScorecard(const BinnedSample& data, const Constraints& constraints,
                                           const ScorecardHyperparameters& hyperparameters,
                                           const Progress& progress);

}  // namespace minrisk::scorecard
