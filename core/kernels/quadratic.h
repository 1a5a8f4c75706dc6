// Linear and quadratic forms of rows, as in a Gaussian's exponent. Outputs are padded, like the
// columns.
#pragma once

#include <span>
#include <vector>

#include "core/base/columns.h"

namespace minrisk {

// One column's term: offset - ((x - mean) * factor)^2.
struct Parabola {
  double mean = 0;
  double factor = 1;
  double offset = 0;
};

// Adds to out[row] each column's parabola at that row's cell, skipping NaN cells.
void AddParabolas(ColumnsView<const double> x, std::span<const Parabola> parabolas, double* out);

// A coefficient per column, and the output array for the rows' sums.
struct LinearForm {
  const double* coefficients = nullptr;
  double* out = nullptr;
};

// Adds to each form's out[row] the sum of coefficient * (x - mean) over the columns, skipping NaN
// cells.
void AddLinearForms(ColumnsView<const double> x, const double* mean,
                    std::span<const LinearForm> forms);

// A lower triangular matrix, packed in the order in which SubtractSquaredNorms reads it.
class LowerTriangle {
 public:
  static constexpr size_t kPanelRows = 4;

  LowerTriangle() = default;

  // Reads the lower triangle of the column-major, `size` by `size` `matrix`.
  LowerTriangle(const double* matrix, size_t size);

  // For each panel of kPanelRows rows, its columns up to the diagonal, padded with zeros.
  const double* panels() const { return panels_.data(); }

 private:
  std::vector<double> panels_;
};

// out[row] -= |triangle * (x[row] - mean)|^2. No cell may be NaN.
void SubtractSquaredNorms(ColumnsView<const double> x, const double* mean,
                          const LowerTriangle& triangle, double* out);

}  // namespace minrisk
