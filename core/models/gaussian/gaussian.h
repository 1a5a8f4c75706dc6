#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/columns.h"
#include "core/base/random.h"
#include "core/kernels/quadratic.h"
#include "core/models/gaussian/missing_patterns.h"
#include "minrisk/v1/density.pb.h"

namespace minrisk {

// A Gaussian over the numeric columns, with mean m and covariance S:
//
//   log N(x) = -(x - m)' S^-1 (x - m) / 2 - log det(2 pi S) / 2
//
// With a full covariance, a row's missing values M are integrated out by imputing their conditional
// mean, where the quadratic form equals the marginal's, and dividing by the conditional density
// there, whose covariance is the inverse of the block (S^-1)_MM.
class Gaussian {
 public:
  // InvalidArgument unless the covariance is symmetric and positive definite.
  static absl::StatusOr<Gaussian> LoadFromProto(const v1::Component& serialized, size_t size);

  bool is_full() const { return !precision_.empty(); }
  std::span<const double> mean() const { return mean_; }

  // Adds log N(x[i]) to out[i]. If is_full(), `missing` must be computed from `x`.
  void AddLogDensity(ColumnsView<const double> x, const MissingPatterns& missing,
                     double* out) const;

  // Column j holds log N(x_j | the row's other observed values), or 0 where x_j is missing.
  Columns<double> ComputeLogConditionals(ColumnsView<const double> x,
                                         const MissingPatterns& missing) const;

  std::vector<double> DrawVector(Random& random) const;

  // Returns the expectation of log N over uncorrelated points with this mean and `variances`.
  double ComputeMeanLogDensity(std::span<const double> variances) const;

  // The E-step of a full Gaussian: as the kernel AddScatter about the mean, with each missing
  // value's expectation given the rest of its row.
  void AddExpectedScatter(ColumnsView<const double> x, const MissingPatterns& missing,
                          const double* weights, double* sums, double* scatter) const;

 private:
  absl::Status LoadCovariance(std::span<const double> covariance);

  MissingValueProblem MakeImputationProblem(const MissingPatterns& missing) const {
    return {missing.rows(), precision_.data(), mean_.size()};
  }

  // Returns `x` with conditional means for its missing values. See ImputeConditionalMeans for
  // `log_densities`.
  Columns<double> ImputeMissingValues(ColumnsView<const double> x, const MissingPatterns& missing,
                                      double* log_densities) const;

  std::vector<double> mean_;

  // For a diagonal covariance.
  std::vector<Parabola> parabolas_;

  // For a full covariance.
  std::vector<double> precision_;
  std::vector<double> cholesky_factor_;  // The covariance's Cholesky factor, packed row by row.
  LowerTriangle whitener_;
  double log_peak_ = 0;
};

}  // namespace minrisk
