#pragma once

#include <span>
#include <vector>

#include "core/models/scorecard/bins.h"

namespace minrisk::scorecard {

// The Gaussian prior on one feature's table, written as table = L z with z standard normal.
//
// A numeric feature's table is a linear term plus a random walk over its bins, which favors smooth
// tables. Its special values and its missing bin each have an independent offset. Categorical
// levels are independent. Every table has mean 0, weighted by the bin fractions, and is 0 for the
// unknown bin.
//
// L is rotated so that the coordinates of z are uncorrelated over the training rows, which makes a
// diagonal a good preconditioner.
class PriorBasis {
 public:
  // Borrows `bins`.
  explicit PriorBasis(const FeatureBins& bins);

  // Per coordinate, the variance over the rows of its contribution to the score.
  std::span<const double> variances() const { return variances_; }
  size_t size() const { return variances_.size(); }

  // table = L z, for every bin but the unknown one.
  void ExpandToTable(const double* z, double* table) const;

  // z = L' table: converts a gradient with respect to the table to one with respect to z.
  void ProjectGradient(const double* table, double* z) const;

 private:
  std::span<const double> fractions_;
  std::vector<double> variances_;
  // L in column-major order. Empty for a categorical feature, which may have thousands of levels.
  std::vector<double> loadings_;
};

}  // namespace minrisk::scorecard
