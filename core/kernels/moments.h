// Weighted sums of residuals, r = x - center: the sufficient statistics of an M-step. `weights` is
// zero-padded, like the columns.
#pragma once

#include <span>

#include "core/base/columns.h"

namespace minrisk {

struct ResidualSums {
  double weight = 0;
  double residuals = 0;
  double squares = 0;
};

// Returns the sums of w, w r and w r^2 over the non-NaN `cells`. Needs no padding.
ResidualSums SumResiduals(const double* cells, std::span<const double> weights, double center);

// Over the cells of column j that are not NaN, adds w to counts[j], w r to sums[j] and w r^2 to
// squares[j].
void AddSquares(ColumnsView<const double> x, const double* weights, const double* center,
                double* counts, double* sums, double* squares);

// Adds w r to `sums`, and w r r' to the lower triangle of the square, column-major matrix
// `scatter`. No cell may be NaN.
void AddScatter(ColumnsView<const double> x, const double* weights, const double* center,
                double* sums, double* scatter);

}  // namespace minrisk
