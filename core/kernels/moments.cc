#include "core/kernels/moments.h"

#include <algorithm>
#include <array>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/moments.cc"
#include "hwy/foreach_target.h"
#include "core/kernels/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace minrisk::HWY_NAMESPACE {

namespace {

// Accumulates the fields of ResidualSums, with one row per lane.
HWY_INLINE void AddResiduals(Vector cell, Vector weight, Vector center, Vector& count, Vector& sum,
                             Vector& square) {
  const auto is_present = hn::Eq(cell, cell);
  const Vector residual = hn::IfThenElseZero(is_present, hn::Sub(cell, center));
  const Vector weighted = hn::Mul(weight, residual);
  count = hn::Add(count, hn::IfThenElseZero(is_present, weight));
  sum = hn::Add(sum, weighted);
  square = hn::MulAdd(weighted, residual, square);
}

// Requires `rows` to be a multiple of two vectors, which are interleaved to hide latency.
HWY_INLINE ResidualSums SumPaddedResiduals(const double* cells, const double* weights, size_t rows,
                                           double center) {
  const size_t lanes = CountLanes();
  Vector c0 = MakeZeros(), s0 = c0, q0 = c0, c1 = c0, s1 = c0, q1 = c0;
  for (size_t i = 0; i < rows; i += 2 * lanes) {
    AddResiduals(LoadVector(cells + i), LoadVector(weights + i), BroadcastValue(center), c0, s0,
                 q0);
    AddResiduals(LoadVector(cells + i + lanes), LoadVector(weights + i + lanes),
                 BroadcastValue(center), c1, s1, q1);
  }
  return {SumLanes(hn::Add(c0, c1)), SumLanes(hn::Add(s0, s1)), SumLanes(hn::Add(q0, q1))};
}

}  // namespace

ResidualSums SumResiduals(const double* cells, std::span<const double> weights, double center) {
  const size_t head_size = weights.size() / kPadding * kPadding;
  std::array<double, kPadding> tail_cells{};
  std::array<double, kPadding> tail_weights{};
  std::copy(cells + head_size, cells + weights.size(), tail_cells.begin());
  std::ranges::copy(weights.subspan(head_size), tail_weights.begin());
  const ResidualSums head = SumPaddedResiduals(cells, weights.data(), head_size, center);
  const ResidualSums tail =
      SumPaddedResiduals(tail_cells.data(), tail_weights.data(), kPadding, center);
  return {head.weight + tail.weight, head.residuals + tail.residuals, head.squares + tail.squares};
}

void AddSquares(ColumnsView<const double> x, const double* weights, const double* center,
                double* counts, double* sums, double* squares) {
  for (size_t j = 0; j < x.count; ++j) {
    const ResidualSums column_sums =
        SumPaddedResiduals(x[j], weights, RoundUp(x.rows, kPadding), center[j]);
    counts[j] += column_sums.weight;
    sums[j] += column_sums.residuals;
    squares[j] += column_sums.squares;
  }
}

// Processes four rows and two columns of `scatter` at once, which fills the registers.
void AddScatter(ColumnsView<const double> x, const double* weights, const double* center,
                double* sums, double* scatter) {
  const size_t size = x.count;
  auto residuals = Columns<double>::CreateUninitialized(RoundUp(size, 4), x.rows);
  std::fill(residuals[size], residuals[residuals.count()], 0);
  for (size_t j = 0; j < size; ++j) {
    Vector sum = MakeZeros();
    for (size_t i = 0; i < x.rows; i += CountLanes()) {
      const Vector residual = hn::Sub(LoadVector(x[j] + i), BroadcastValue(center[j]));
      StoreVector(residual, residuals[j] + i);
      sum = hn::MulAdd(LoadVector(weights + i), residual, sum);
    }
    sums[j] += SumLanes(sum);
  }
  auto weighted = Columns<double>::CreateUninitialized(2, x.rows);
  for (size_t column = 0; column < size; column += 2) {
    for (size_t i = 0; i < x.rows; i += CountLanes()) {
      StoreVector(hn::Mul(LoadVector(weights + i), LoadVector(residuals[column] + i)),
                  weighted[0] + i);
      StoreVector(hn::Mul(LoadVector(weights + i), LoadVector(residuals[column + 1] + i)),
                  weighted[1] + i);
    }
    for (size_t top = column / 4 * 4; top < size; top += 4) {
      Vector a0 = MakeZeros(), a1 = a0, a2 = a0, a3 = a0, b0 = a0, b1 = a0, b2 = a0, b3 = a0;
      for (size_t i = 0; i < x.rows; i += CountLanes()) {
        const Vector a = LoadVector(weighted[0] + i);
        const Vector b = LoadVector(weighted[1] + i);
        AddProducts(LoadVector(residuals[top] + i), a, b, a0, b0);
        AddProducts(LoadVector(residuals[top + 1] + i), a, b, a1, b1);
        AddProducts(LoadVector(residuals[top + 2] + i), a, b, a2, b2);
        AddProducts(LoadVector(residuals[top + 3] + i), a, b, a3, b3);
      }
      const std::array totals = {SumLanes(a0), SumLanes(a1), SumLanes(a2), SumLanes(a3),
                                 SumLanes(b0), SumLanes(b1), SumLanes(b2), SumLanes(b3)};
      for (size_t k = 0; k < totals.size(); ++k) {
        const size_t row_index = top + k % 4;
        const size_t column_index = column + k / 4;
        if (column_index <= row_index && row_index < size)
          scatter[column_index * size + row_index] += totals[k];
      }
    }
  }
}

}  // namespace minrisk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace minrisk {

HWY_EXPORT(AddSquares);
HWY_EXPORT(AddScatter);
HWY_EXPORT(SumResiduals);

ResidualSums SumResiduals(const double* cells, std::span<const double> weights, double center) {
  return HWY_DYNAMIC_DISPATCH(SumResiduals)(cells, weights, center);
}

void AddSquares(ColumnsView<const double> x, const double* weights, const double* center,
                double* counts, double* sums, double* squares) {
  HWY_DYNAMIC_DISPATCH(AddSquares)(x, weights, center, counts, sums, squares);
}

void AddScatter(ColumnsView<const double> x, const double* weights, const double* center,
                double* sums, double* scatter) {
  HWY_DYNAMIC_DISPATCH(AddScatter)(x, weights, center, sums, scatter);
}

}  // namespace minrisk
#endif
