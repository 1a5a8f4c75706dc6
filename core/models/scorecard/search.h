#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/models/scorecard/fit.h"
#include "core/models/scorecard/problem.h"

namespace minrisk::scorecard {

struct SearchResult {
  ScorecardHyperparameters hyperparameters;
  // A column of out-of-fold log-scores per class, for the rows of SelectScoredRows.
  Columns<double> out_of_fold;
};

// Selects hyperparameters with at most `max_pairs` pairs, by cross-validation. Larger `data` gets
// fewer folds and runs, and a higher learning rate.
absl::StatusOr<SearchResult> ChooseHyperparameters(const BinnedSample& data,
                                                   const Constraints& constraints, size_t max_pairs,
                                                   uint64_t seed, const Progress& progress);

}  // namespace minrisk::scorecard
