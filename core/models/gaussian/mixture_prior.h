#pragma once

#include <optional>
#include <vector>

#include "core/schema/training_set.h"
#include "minrisk/v1/options.pb.h"

namespace minrisk {

// The prior of every M-step, as pseudo-observations that are added to each component:
//
//   covariance = (scatter + weight * ridge * I + shrinkage * diag(variances))
//                / (weight + shrinkage)
//   table      = (counts + pseudo_counts) / their sum
//
// This prevents zero densities from a class of one row, a column that is constant in one class, or
// a level that never occurs in one class.
struct MixturePrior {
  // Per numeric column, over all classes. The fallback where a class has no value.
  std::vector<double> means;
  // Per numeric column and class.
  std::vector<std::vector<double>> class_means;
  // Per numeric column, the pooled within-class variance. Above 0.
  std::vector<double> variances;
  double shrinkage = 0;
  double ridge = 0;
  // Per categorical column and level.
  std::vector<std::vector<double>> pseudo_counts;
};

// Returns the pseudo-count that `options` set for each of `levels` levels, or nullopt if unset.
std::optional<double> GetUniformPseudoCount(const v1::TrainOptions& options, int levels);

// Returns the prior that `options` specify. It has zero weight for plain maximum likelihood.
MixturePrior MakeMixturePrior(const TrainingSet& sample, const v1::TrainOptions& options,
                              double default_shrinkage);

}  // namespace minrisk
