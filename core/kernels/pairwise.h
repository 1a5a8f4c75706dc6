// Compares rows with every stored point: the inner loop of ParzenDensity densities and nearest
// neighbours.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/base/columns.h"

namespace minrisk {

// Arrays over the points are padded to a multiple of this.
inline constexpr size_t kPointPadding = 64;

// The number of points that stay in the L1 cache while all queries are compared with them.
inline constexpr size_t kTilePoints = 128;

// Returns the number of cells to allocate for a column of `points` points. Long columns start one
// tile apart within a page, so that a tile's columns do not map to the same cache sets.
constexpr size_t GetColumnCapacity(size_t points) {
  constexpr size_t kCellsPerPage = 512;
  return points < kCellsPerPage ? RoundUp(points, kPointPadding)
                                : RoundUp(points, kCellsPerPage) + kTilePoints;
}

// One non-missing cell of a row, to be compared with the same column of each point.
struct QueryCell {
  const double* points = nullptr;
  double value = 0;
  // The cost against a point whose cell is NaN.
  double missing_cost = 0;
  // For a numeric cell, its index among the numeric columns.
  size_t column = 0;
};

// A row's non-missing cells.
struct QueryRow {
  static constexpr size_t kNoPoint = -1;

  // The cells of columns in which no point is NaN. These take the fast path.
  std::vector<QueryCell> numbers;
  std::vector<QueryCell> incomplete_numbers;
  std::vector<QueryCell> levels;
  // The index of a point that ComputeKernelLogSums skips.
  size_t excluded_point = kNoPoint;
};

// A window of the difference x: exp(-x^2), or for |x| < 1: 1, 1 - |x|, 1 - x^2 or (1 - x^2)^2.
enum class WindowShape : uint8_t { kGaussian, kRectangular, kTriangular, kEpanechnikov, kQuartic };

// The log of a window at a `squared_distance` below 1, over the `dimensions` both rows have.
using RadialWindow = std::function<double(double squared_distance, size_t dimensions)>;

// The product of a window per numeric column, exp(-mismatch_cost) per level that differs, and
// exp(-missing_cost) per missing value in the point.
struct PointKernel {
  WindowShape shape = WindowShape::kGaussian;
  double mismatch_cost = 0;
  // If set, it replaces the windows of a bounded shape.
  RadialWindow radial;
};

// out[q] = log of the sum over points of exp(log_weights[point]) * kernel(queries[q], point).
// The padding of `log_weights` is minus infinity. Terms under 1e-19 of the largest may be dropped.
void ComputeKernelLogSums(std::span<const QueryRow> queries, const PointKernel& kernel,
                          std::span<const double> log_weights, double* out);

// In every metric, the distance between different levels is 1.
enum class DistanceMetric : uint8_t { kSquaredEuclidean, kManhattan, kChebyshev, kHamming };

// Writes the distances to `count` points from index `first`. Both are multiples of kPointPadding.
void ComputeDistances(const QueryRow& query, DistanceMetric metric, size_t first, size_t count,
                      double* out);

// Writes to `out`, which is padded, a lower bound on the distance to any point in each box. Box b
// contains the points whose non-missing values lie in [lows[column][b], highs[column][b]].
void ComputeBoxDistances(const QueryRow& query, DistanceMetric metric,
                         ColumnsView<const double> lows, ColumnsView<const double> highs,
                         double* out);

}  // namespace minrisk
