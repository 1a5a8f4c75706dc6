#include "core/kernels/pairwise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/pairwise.cc"
#include "hwy/foreach_target.h"
#include "core/kernels/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace minrisk::HWY_NAMESPACE {
namespace {

constexpr double kNegligibleLogRatio = 44;
constexpr double kLogZero = -std::numeric_limits<double>::infinity();

// Values for the points of one tile.
struct Tile {
  size_t first = 0;
  size_t count = 0;
  double* cells = nullptr;

  // Per query cell, sets each tile cell to step(cell, query value - point value, missing_cost). The
  // difference is NaN where the point's value is missing. Unrolled by 8 to hide latency.
  template <typename Step>
  HWY_FLATTEN void UpdateCells(std::span<const QueryCell> query_cells, const Step& step) const {
    const size_t lanes = CountLanes();
    for (size_t i = 0; i < count && !query_cells.empty(); i += 8 * lanes) {
      Vector c0 = MakeZeros(), c1 = c0, c2 = c0, c3 = c0, c4 = c0, c5 = c0, c6 = c0, c7 = c0;
      const auto each_vector = [&](const auto& visit) HWY_ATTR {
        visit(c0, 0);
        visit(c1, lanes);
        visit(c2, 2 * lanes);
        visit(c3, 3 * lanes);
        visit(c4, 4 * lanes);
        visit(c5, 5 * lanes);
        visit(c6, 6 * lanes);
        visit(c7, 7 * lanes);
      };
      each_vector([&](Vector& cell, size_t offset)
                      HWY_ATTR { cell = LoadVector(cells + i + offset); });
      for (const QueryCell& query_cell : query_cells) {
        const double* points = query_cell.points + first + i;
        const Vector value = BroadcastValue(query_cell.value);
        const Vector missing_cost = BroadcastValue(query_cell.missing_cost);
        each_vector([&](Vector& cell, size_t offset) HWY_ATTR {
          cell = step(cell, hn::Sub(value, LoadVector(points + offset)), missing_cost);
        });
      }
      each_vector([&](Vector cell, size_t offset)
                      HWY_ATTR { StoreVector(cell, cells + i + offset); });
    }
  }

  // Sets each cell to combine(cell, cost(difference)), or uses missing_cost if that is NaN.
  template <typename Combine, typename Cost>
  HWY_INLINE void AccumulateCosts(std::span<const QueryCell> query_cells, const Combine& combine,
                                  const Cost& cost) const {
    UpdateCells(query_cells, [&](Vector cell, Vector difference, Vector missing_cost) HWY_ATTR {
      return combine(cell, hn::IfThenElse(hn::IsNaN(difference), missing_cost, cost(difference)));
    });
  }

  // As AccumulateCosts, over the numeric cells of `query`.
  template <typename Combine, typename Cost>
  HWY_INLINE void AccumulateNumericCosts(const QueryRow& query, const Combine& combine,
                                         const Cost& cost) const {
    UpdateCells(query.numbers, [&](Vector cell, Vector difference, Vector)
                                   HWY_ATTR { return combine(cell, cost(difference)); });
    AccumulateCosts(query.incomplete_numbers, combine, cost);
  }

  // Sets each cell to combine(cell, term(difference)) for the numeric query cells, skipping NaN.
  template <typename Combine, typename Term>
  HWY_INLINE void AccumulateNonMissing(const QueryRow& query, const Combine& combine,
                                       const Term& term) const {
    for (const auto* query_cells : {&query.numbers, &query.incomplete_numbers}) {
      UpdateCells(*query_cells, [&](Vector cell, Vector difference, Vector) HWY_ATTR {
        return hn::IfThenElse(hn::IsNaN(difference), cell, combine(cell, term(difference)));
      });
    }
  }
};

constexpr auto kAdd = [](Vector a, Vector b) HWY_ATTR { return hn::Add(a, b); };
constexpr auto kSubtract = [](Vector a, Vector b) HWY_ATTR { return hn::Sub(a, b); };
constexpr auto kMultiply = [](Vector a, Vector b) HWY_ATTR { return hn::Mul(a, b); };
constexpr auto kMaximum = [](Vector a, Vector b) HWY_ATTR { return hn::Max(a, b); };
constexpr auto kSquare = [](Vector x) HWY_ATTR { return hn::Mul(x, x); };
constexpr auto kAbsolute = [](Vector x) HWY_ATTR { return hn::Abs(x); };

HWY_INLINE auto MakeMismatchCost(double cost) {
  return [cost](Vector x)
             HWY_ATTR { return hn::IfThenZeroElse(hn::Eq(x, MakeZeros()), BroadcastValue(cost)); };
}

// Adds to `terms` the log of the product of one bounded window per numeric column.
void AddLogProduct(const QueryRow& query, WindowShape shape, const Tile& terms) {
  HWY_ALIGN std::array<double, kTilePoints> cells;
  cells.fill(1);
  const Tile product{terms.first, terms.count, cells.data()};
  const auto combine = [&](const auto& window)
                           HWY_ATTR { product.AccumulateNonMissing(query, kMultiply, window); };
  if (shape == WindowShape::kRectangular) {
    combine([](Vector x) HWY_ATTR {
      return hn::IfThenElseZero(hn::Lt(hn::Abs(x), BroadcastValue(1)), BroadcastValue(1));
    });
  } else if (shape == WindowShape::kTriangular) {
    combine([](Vector x)
                HWY_ATTR { return hn::Max(MakeZeros(), hn::Sub(BroadcastValue(1), hn::Abs(x))); });
  } else {
    combine([](Vector x)
                HWY_ATTR { return hn::Max(MakeZeros(), hn::NegMulAdd(x, x, BroadcastValue(1))); });
  }
  const Vector power = BroadcastValue(shape == WindowShape::kQuartic ? 2 : 1);
  const Vector min_normal = BroadcastValue(std::numeric_limits<double>::min());
  for (size_t i = 0; i < terms.count; i += CountLanes()) {
    const Vector window = LoadVector(&cells[i]);
    const Vector term = hn::MulAdd(power, hn::Log(kDoubles, hn::Max(window, min_normal)),
                                   LoadVector(terms.cells + i));
    StoreVector(hn::IfThenElse(hn::Gt(window, min_normal), term, BroadcastValue(kLogZero)),
                terms.cells + i);
  }
}

// Adds to `terms` the log of the bounded `window` of the distance.
void AddLogRadial(const QueryRow& query, const RadialWindow& window, const Tile& terms) {
  HWY_ALIGN std::array<double, kTilePoints> squares{};
  HWY_ALIGN std::array<double, kTilePoints> present_counts{};
  Tile{terms.first, terms.count, squares.data()}.AccumulateNonMissing(query, kAdd, kSquare);
  Tile{terms.first, terms.count, present_counts.data()}.UpdateCells(
      query.incomplete_numbers, [](Vector count, Vector difference, Vector) HWY_ATTR {
        return hn::Add(count, hn::IfThenZeroElse(hn::IsNaN(difference), BroadcastValue(1)));
      });
  for (size_t i = 0; i < terms.count; ++i) {
    const size_t dimensions = query.numbers.size() + static_cast<size_t>(present_counts[i]);
    terms.cells[i] += squares[i] < 1 ? window(squares[i], dimensions) : kLogZero;
  }
}

HWY_INLINE void AddLogKernels(const QueryRow& query, const PointKernel& kernel, const Tile& terms) {
  terms.AccumulateCosts(query.levels, kSubtract, MakeMismatchCost(kernel.mismatch_cost));
  if (kernel.shape == WindowShape::kGaussian) {
    terms.UpdateCells(query.numbers, [](Vector term, Vector difference, Vector) HWY_ATTR {
      return hn::NegMulAdd(difference, difference, term);
    });
    terms.AccumulateCosts(query.incomplete_numbers, kSubtract, kSquare);
    return;
  }
  terms.AccumulateCosts(query.incomplete_numbers, kSubtract,
                        [](Vector) HWY_ATTR { return MakeZeros(); });
  if (kernel.radial) {
    AddLogRadial(query, kernel.radial, terms);
  } else {
    AddLogProduct(query, kernel.shape, terms);
  }
}

// A sum of exponentials, represented as exp(max_term) * scaled.
struct LogSumAccumulator {
  double max_term = kLogZero;
  double scaled = 0;

  HWY_INLINE void AddTerms(std::span<const double> terms) {
    Vector lane_maxima = BroadcastValue(kLogZero);
    for (size_t i = 0; i < terms.size(); i += CountLanes())
      lane_maxima = hn::Max(lane_maxima, LoadVector(&terms[i]));
    const double tile_max = hn::GetLane(hn::MaxOfLanes(kDoubles, lane_maxima));
    if (tile_max <= max_term - kNegligibleLogRatio && tile_max < max_term) return;
    if (tile_max > max_term) {
      scaled *= std::exp(max_term - tile_max);
      max_term = tile_max;
    }
    Vector sum = MakeZeros();
    for (size_t i = 0; i < terms.size(); i += CountLanes()) {
      sum =
          hn::Add(sum, ComputeExpOrZero(hn::Sub(LoadVector(&terms[i]), BroadcastValue(max_term))));
    }
    scaled += SumLanes(sum);
  }
};

// Calls measure(combine, cost) with the reduction over columns and the cost function of `metric`.
template <typename Measure>
HWY_INLINE void DispatchMetric(DistanceMetric metric, const Measure& measure) {
  switch (metric) {
    case DistanceMetric::kSquaredEuclidean:
      return measure(kAdd, kSquare);
    case DistanceMetric::kManhattan:
      return measure(kAdd, kAbsolute);
    case DistanceMetric::kChebyshev:
      return measure(kMaximum, kAbsolute);
    case DistanceMetric::kHamming:
      return measure(kAdd, MakeMismatchCost(1));
  }
}

}  // namespace

void ComputeKernelLogSums(std::span<const QueryRow> queries, const PointKernel& kernel,
                          std::span<const double> log_weights, double* out) {
  std::vector<LogSumAccumulator> sums(queries.size());
  HWY_ALIGN std::array<double, kTilePoints> terms{};
  for (size_t first = 0; first < log_weights.size(); first += kTilePoints) {
    const size_t count = std::min(kTilePoints, log_weights.size() - first);
    for (size_t q = 0; q < queries.size(); ++q) {
      const QueryRow& query = queries[q];
      for (size_t i = 0; i < count; i += CountLanes())
        StoreVector(LoadVector(&log_weights[first + i]), &terms[i]);
      AddLogKernels(query, kernel, {first, count, terms.data()});
      if (query.excluded_point - first < count) terms[query.excluded_point - first] = kLogZero;
      sums[q].AddTerms({terms.data(), count});
    }
  }
  for (size_t q = 0; q < queries.size(); ++q) out[q] = sums[q].max_term + std::log(sums[q].scaled);
}

void ComputeDistances(const QueryRow& query, DistanceMetric metric, size_t first, size_t count,
                      double* out) {
  for (size_t i = 0; i < count; i += CountLanes()) StoreVector(MakeZeros(), out + i);
  const Tile tile{first, count, out};
  DispatchMetric(metric, [&](const auto& combine, const auto& cost) HWY_ATTR {
    tile.AccumulateNumericCosts(query, combine, cost);
    tile.AccumulateCosts(query.levels, combine, MakeMismatchCost(1));
  });
}

void ComputeBoxDistances(const QueryRow& query, DistanceMetric metric,
                         ColumnsView<const double> lows, ColumnsView<const double> highs,
                         double* out) {
  DispatchMetric(metric, [&](const auto& combine, const auto& cost) HWY_ATTR {
    for (size_t b = 0; b < lows.rows; b += CountLanes()) {
      const auto min_cost = [&](const QueryCell& query_cell) HWY_ATTR {
        const Vector below =
            hn::Sub(LoadVector(lows[query_cell.column] + b), BroadcastValue(query_cell.value));
        const Vector above =
            hn::Sub(BroadcastValue(query_cell.value), LoadVector(highs[query_cell.column] + b));
        return cost(hn::Max(hn::Max(below, above), MakeZeros()));
      };
      Vector bound = MakeZeros();
      for (const QueryCell& query_cell : query.numbers)
        bound = combine(bound, min_cost(query_cell));
      for (const QueryCell& query_cell : query.incomplete_numbers) {
        bound =
            combine(bound, hn::Min(min_cost(query_cell), BroadcastValue(query_cell.missing_cost)));
      }
      StoreVector(bound, out + b);
    }
  });
}

}  // namespace minrisk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace minrisk {

HWY_EXPORT(ComputeBoxDistances);
HWY_EXPORT(ComputeDistances);
HWY_EXPORT(ComputeKernelLogSums);

void ComputeDistances(const QueryRow& query, DistanceMetric metric, size_t first, size_t count,
                      double* out) {
  HWY_DYNAMIC_DISPATCH(ComputeDistances)(query, metric, first, count, out);
}

void ComputeBoxDistances(const QueryRow& query, DistanceMetric metric,
                         ColumnsView<const double> lows, ColumnsView<const double> highs,
                         double* out) {
  HWY_DYNAMIC_DISPATCH(ComputeBoxDistances)(query, metric, lows, highs, out);
}

void ComputeKernelLogSums(std::span<const QueryRow> queries, const PointKernel& kernel,
                          std::span<const double> log_weights, double* out) {
  HWY_DYNAMIC_DISPATCH(ComputeKernelLogSums)(queries, kernel, log_weights, out);
}

}  // namespace minrisk
#endif
