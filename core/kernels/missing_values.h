// Kernels that marginalize missing values out of a full-covariance Gaussian. With M a row's missing
// columns and P the precision, all results derive from the block P_MM. Each vector lane factorizes
// the block of a different row, so rows may differ in their missing columns.
#pragma once

#include <cstdint>
#include <span>

#include "core/base/columns.h"

namespace minrisk {

struct IncompleteRow {
  uint32_t index = 0;
  std::span<const uint32_t> columns;  // The missing columns, ascending.
};

struct MissingValueProblem {
  // Sorted by ascending number of missing values.
  std::span<const IncompleteRow> rows;
  // Symmetric and positive definite, with `size` rows.
  const double* precision = nullptr;
  size_t size = 0;
};

// Replaces the `cells` g in each row's missing columns by mean_M - P_MM^-1 g. If g is the precision
// times the observed residuals, that is the missing values' conditional mean. Unless it is null,
// log_densities[row] is reduced by the log of their conditional density at that mean.
void ImputeConditionalMeans(const MissingValueProblem& problem, const double* mean,
                            ColumnsView<double> cells, double* log_densities);

// Adds each row's weight times the conditional covariance of its missing values, P_MM^-1, to the
// lower triangle of the column-major matrix `scatter`.
void AddConditionalCovariances(const MissingValueProblem& problem, const double* weights,
                               double* scatter);

// Subtracts P_jM P_MM^-1 P_Mj from diagonals[j][row]. For an observed column j, that converts P_jj
// to its precision conditional on the row's other observed columns.
void MarginalizeDiagonals(const MissingValueProblem& problem, ColumnsView<double> diagonals);

}  // namespace minrisk
