#pragma once

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/models/scorecard/basis.h"
#include "core/models/scorecard/problem.h"
#include "core/models/scorecard/tables.h"

namespace minrisk::scorecard {

// The smooth component of a scorecard: an intercept and a table L z per feature (see PriorBasis),
// which together minimise
//
//   sum_i w_i loss_i + penalty |z|^2 / 2
class SmoothFit {
 public:
  // Borrows `bases`, which has one per feature. The fit starts at the prior.
  SmoothFit(const ScorecardProblem& problem, std::span<const PriorBasis> bases);

  // The peak memory of one fit to `problem`.
  static size_t EstimateBytes(const ScorecardProblem& problem);

  // Warm-starts from the last fit, and stops at a relative improvement below `tolerance`.
  absl::Status FitCoefficients(double penalty, double tolerance, const Progress& progress);

  // The tables satisfy the problem's constraints exactly, and include no pair tables.
  const ScoreTables& tables() const { return tables_; }

  // The log-scores of the rows of `data`, which is the problem's sample or a subsample of it.
  Columns<double> ComputeScores(const BinnedSample& data) const;

 private:
  void ExpandToTables(std::span<const double> x);
  void WriteScores(const BinnedSample& data, size_t first, ColumnsView<double> scores) const;
  double AddLoss(size_t begin, size_t end, ScoreTables& gradient) const;
  double AddViolations(ScoreTables& gradient) const;
  double EvaluateObjective(std::span<const double> x, double penalty, std::span<double> gradient);

  ScorecardProblem problem_;
  std::span<const PriorBasis> bases_;
  // Per class, an estimate of the second derivative of the loss with respect to its intercept.
  std::vector<double> curvatures_;
  // For each fitted class, its intercept and then each feature's z.
  std::vector<double> x_;
  ScoreTables tables_;
};

}  // namespace minrisk::scorecard
