// The M-step: maximizes the expected log-likelihood given the E-step's sufficient statistics.
#pragma once

#include <span>
#include <vector>

#include "core/models/gaussian/em.h"
#include "core/models/gaussian/mixture.h"

namespace minrisk {

// A component's responsibility-weighted sums, with residuals taken from its current mean.
struct ComponentSums {
  double weight = 0;
  std::vector<double> counts;  // Per numeric column of a diagonal Gaussian, the observed weight.
  std::vector<double> residuals;
  std::vector<double> squares;  // Per column, or with a full covariance per pair of columns.
  // Per categorical column, indexed by level + 1, so that unknown levels map to index 0.
  std::vector<std::vector<double>> levels;

  ComponentSums(const FeatureLayout& layout, bool full);

  void AddRows(const Gaussian& gaussian, const RowBlock& rows, const MissingPatterns& missing,
               const double* weights);
  void AddSums(const ComponentSums& other);
};

// Drops any component whose weight reaches 0, unless `problem` has known classes.
v1::Mixture RunMStep(const MixtureProblem& problem, v1::Mixture current,
                     std::span<const ComponentSums> sums);

// Returns the log-likelihood of the prior's pseudo-observations, up to a constant.
double ComputeLogPrior(const MixtureProblem& problem, const v1::Mixture& serialized,
                       const Mixture& mixture);

}  // namespace minrisk
