#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/models/scorecard/basis.h"
#include "core/models/scorecard/problem.h"
#include "core/models/scorecard/smooth.h"
#include "core/models/scorecard/tree_builder.h"

namespace minrisk::scorecard {

// The total split gain per feature pair.
using PairGains = std::map<FeaturePair, double>;

// The state of boosting at the round with the minimum held-out loss.
struct BoostingResult {
  int rounds = 0;
  double loss = 0;
  Columns<double> out_of_fold;
  // Per fold.
  std::vector<PairGains> gains;
};

// Writes first + fraction * (second - first) to `out`, which may be `first`.
void BlendScores(std::span<const double> first, const double* second, double fraction, double* out);

// Fits the smooth and boosted components of a scorecard to all folds in lockstep, with early
// stopping on the pooled held-out loss.
class CrossValidator {
 public:
  // The smooth fits use all of `data`. Boosting, losses and score matrices use `scored`, which has
  // its rows `scored_rows`. Borrows `data`, `scored` and `constraints`.
  CrossValidator(const BinnedSample& data, const BinnedSample& scored,
                 const RowSelection& scored_rows, const Constraints& constraints, int folds,
                 uint64_t seed);
  CrossValidator(const CrossValidator&) = delete;
  CrossValidator& operator=(const CrossValidator&) = delete;

  // Lowers the penalty until the loss rises. Returns the best penalty, and keeps its fold fits.
  absl::StatusOr<double> FitSmoothFolds(double tolerance, const Progress& progress);

  // Each row's log-scores, by the smooth fits that held it out.
  Columns<double> ComputeSmoothOutOfFoldScores() const;

  // Boosts fold i with options[i], until `early_stopping_rounds` rounds yield no improvement.
  absl::StatusOr<BoostingResult> BoostFolds(std::span<const BoostOptions> options,
                                            int early_stopping_rounds,
                                            const Progress& progress) const;

  // The weighted sum of the scored rows' log losses under BlendScores of two matrices, each with a
  // column of log-scores per class.
  double ComputeBlendLoss(const Columns<double>& first, const Columns<double>& second,
                          double fraction) const;

 private:
  template <typename Score>
  void PoolOutOfFoldScores(size_t fold, const Score& score, Columns<double>& pooled) const;

  double ComputeSmoothLoss() const;

  const BinnedSample& scored_;
  std::vector<PriorBasis> bases_;
  double prior_loss_ = 0;
  // Per fold.
  std::vector<std::vector<double>> weights_;
  std::vector<std::vector<double>> scored_weights_;
  std::vector<RowSelection> held_out_;  // Indices into scored_.
  std::vector<ScorecardProblem> problems_;
  std::vector<SmoothFit> smooth_;
};

}  // namespace minrisk::scorecard
