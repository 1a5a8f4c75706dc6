#include "core/kernels/missing_values.h"

#include <algorithm>
#include <array>

#include "core/base/normal.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/missing_values.cc"
#include "hwy/foreach_target.h"
#include "core/kernels/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace minrisk::HWY_NAMESPACE {
namespace {

// One row per vector lane. The last group may have fewer.
using RowGroup = std::span<const IncompleteRow>;
using LaneValues = std::array<double, kMaxLanes>;

RowGroup GetRowGroup(const MissingValueProblem& problem, size_t first) {
  return problem.rows.subspan(first, std::min(CountLanes(), problem.rows.size() - first));
}

// The factors L D L' of a group's blocks, and a right-hand side, with one lane per row. A lane with
// fewer missing values than the others is padded with the identity.
class BlockSolver {
 public:
  // Requires `problem.rows` to be non-empty.
  explicit BlockSolver(const MissingValueProblem& problem)
      : problem_(problem),
        max_size_(problem.rows.back().columns.size()),
        cells_(1, (GetRowOffset(max_size_) + max_size_) * CountLanes()) {}

  size_t size() const { return size_; }

  // Whether `group` has the same missing columns, lane for lane, as the last factorized group.
  bool HasSamePattern(RowGroup group) const {
    return std::ranges::equal(group, group_, std::ranges::equal, &IncompleteRow::columns,
                              &IncompleteRow::columns);
  }

  void FactorizeBlocks(RowGroup group) {
    group_ = group;
    size_ = group.back().columns.size();
    GatherBlocks();
    for (size_t i = 0; i < size_; ++i) {
      // Row i of L D follows by forward substitution with the preceding rows.
      double* const row = GetRow(i);
      SubstituteForward(row, i);
      Vector pivot = LoadVector(GetVector(row, i));
      for (size_t k = 0; k < i; ++k) {
        const Vector scaled = LoadVector(GetVector(row, k));
        const Vector entry = hn::Mul(scaled, GetInversePivot(k));
        pivot = hn::NegMulAdd(entry, scaled, pivot);
        StoreVector(entry, GetVector(row, k));
      }
      StoreVector(hn::Div(BroadcastValue(1), pivot), GetVector(row, i));
    }
  }

  Vector ComputeLogDeterminant() {
    Vector sum = MakeZeros();
    Vector product = BroadcastValue(1);
    for (size_t i = 0; i < size_; ++i) {
      // Defers the logarithm until the product approaches overflow or underflow.
      const Vector next = hn::Mul(product, GetInversePivot(i));
      const auto safe =
          hn::And(hn::Gt(next, BroadcastValue(1e-100)), hn::Lt(next, BroadcastValue(1e100)));
      if (!hn::AllTrue(kDoubles, safe)) {
        sum = hn::Add(sum, hn::IfThenZeroElse(safe, hn::Log(kDoubles, product)));
      }
      product = hn::IfThenElse(safe, next, GetInversePivot(i));
    }
    return hn::Neg(hn::Add(sum, hn::Log(kDoubles, product)));
  }

  // Returns entry `missing_index` of the right-hand side, with one value per lane.
  double* GetRhs(size_t missing_index) { return GetVector(GetRow(max_size_), missing_index); }

  // Sets the right-hand side to value(row, column) at each row's missing columns.
  template <typename Value>
  HWY_INLINE void SetRhs(RowGroup group, const Value& value) {
    for (size_t m = 0; m < size_; ++m) StoreVector(MakeZeros(), GetRhs(m));
    for (size_t lane = 0; lane < group.size(); ++lane) {
      for (size_t m = 0; const uint32_t j : group[lane].columns) {
        GetRhs(m++)[lane] = value(group[lane].index, j);
      }
    }
  }

  // Multiplies the right-hand side by the block's inverse. Only the entries from index `first` on
  // are valid afterwards.
  void SolveBlock(size_t first) {
    SubstituteForward(GetRhs(0), size_);
    for (size_t i = first; i < size_; ++i)
      StoreVector(hn::Mul(LoadVector(GetRhs(i)), GetInversePivot(i)), GetRhs(i));
    for (size_t i = size_; i-- > first;) {
      const Vector solved = LoadVector(GetRhs(i));
      for (size_t k = first; k < i; ++k) {
        StoreVector(
            hn::NegMulAdd(LoadVector(GetVector(GetRow(i), k)), solved, LoadVector(GetRhs(k))),
            GetRhs(k));
      }
    }
  }

  // Returns b' block^-1 b for the right-hand side b, which is overwritten.
  Vector ComputeQuadraticForm() {
    SubstituteForward(GetRhs(0), size_);
    Vector sum = MakeZeros();
    for (size_t i = 0; i < size_; ++i) {
      sum = hn::MulAdd(hn::Mul(LoadVector(GetRhs(i)), GetInversePivot(i)), LoadVector(GetRhs(i)),
                       sum);
    }
    return sum;
  }

 private:
  static size_t GetRowOffset(size_t row) { return row * (row + 1) / 2; }
  static double* GetVector(double* vectors, size_t index) { return vectors + index * CountLanes(); }

  // Returns row `i`: L below the diagonal, and 1 / D on it.
  double* GetRow(size_t i) { return GetVector(cells_[0], GetRowOffset(i)); }
  Vector GetInversePivot(size_t i) { return LoadVector(GetVector(GetRow(i), i)); }

  void GatherBlocks() {
    for (size_t i = 0; i < size_; ++i) {
      for (size_t k = 0; k <= i; ++k)
        StoreVector(BroadcastValue(k == i ? 1 : 0), GetVector(GetRow(i), k));
    }
    for (size_t lane = 0; lane < group_.size(); ++lane) {
      const std::span<const uint32_t> columns = group_[lane].columns;
      double* destination = cells_[0] + lane;
      for (size_t i = 0; i < columns.size(); ++i) {
        const double* const precision_row = problem_.precision + columns[i] * problem_.size;
        for (size_t k = 0; k <= i; ++k, destination += CountLanes())
          *destination = precision_row[columns[k]];
      }
    }
  }

  // Multiplies the `count` vectors at `x` by L^-1. Processes two rows at once to hide latency.
  HWY_INLINE void SubstituteForward(double* x, size_t count) {
    for (size_t i = count % 2; i < count; i += 2) {
      double* const upper = GetRow(i);
      double* const lower = GetRow(i + 1);
      Vector a = LoadVector(GetVector(x, i)), b = LoadVector(GetVector(x, i + 1));
      for (size_t k = 0; k < i; ++k) {
        const Vector solved = LoadVector(GetVector(x, k));
        a = hn::NegMulAdd(LoadVector(GetVector(upper, k)), solved, a);
        b = hn::NegMulAdd(LoadVector(GetVector(lower, k)), solved, b);
      }
      StoreVector(a, GetVector(x, i));
      StoreVector(hn::NegMulAdd(LoadVector(GetVector(lower, i)), a, b), GetVector(x, i + 1));
    }
  }

  const MissingValueProblem& problem_;
  size_t max_size_;
  Columns<double> cells_;
  RowGroup group_;
  size_t size_ = 0;
};

}  // namespace

void ImputeConditionalMeans(const MissingValueProblem& problem, const double* mean,
                            ColumnsView<double> cells, double* log_densities) {
  BlockSolver solver(problem);
  LaneValues log_determinants{};
  for (size_t first = 0; first < problem.rows.size(); first += CountLanes()) {
    const RowGroup group = GetRowGroup(problem, first);
    if (!solver.HasSamePattern(group)) {
      solver.FactorizeBlocks(group);
      StoreVector(solver.ComputeLogDeterminant(), log_determinants.data());
    }
    solver.SetRhs(group, [&](size_t i, size_t j) { return cells[j][i]; });
    solver.SolveBlock(0);
    for (size_t lane = 0; lane < group.size(); ++lane) {
      const auto [i, columns] = group[lane];
      for (size_t m = 0; const uint32_t j : columns)
        cells[j][i] = mean[j] - solver.GetRhs(m++)[lane];
      if (log_densities == nullptr) continue;
      log_densities[i] -=
          log_determinants[lane] / 2 - kHalfLogTwoPi * static_cast<double>(columns.size());
    }
  }
}

void AddConditionalCovariances(const MissingValueProblem& problem, const double* weights,
                               double* scatter) {
  BlockSolver solver(problem);
  for (size_t first = 0; first < problem.rows.size();) {
    const RowGroup group = GetRowGroup(problem, first);
    solver.FactorizeBlocks(group);
    LaneValues totals{};
    for (; first < problem.rows.size() && solver.HasSamePattern(GetRowGroup(problem, first));
         first += group.size()) {
      for (size_t lane = 0; lane < group.size(); ++lane) {
        totals[lane] += weights[problem.rows[first + lane].index];
      }
    }
    // Computes the inverse one column at a time.
    for (size_t a = 0; a < solver.size(); ++a) {
      for (size_t b = 0; b < solver.size(); ++b) StoreVector(MakeZeros(), solver.GetRhs(b));
      StoreVector(LoadVector(totals.data()), solver.GetRhs(a));
      solver.SolveBlock(a);
      for (size_t lane = 0; lane < group.size(); ++lane) {
        const std::span<const uint32_t> columns = group[lane].columns;
        for (size_t b = a; b < columns.size(); ++b) {
          scatter[columns[a] * problem.size + columns[b]] += solver.GetRhs(b)[lane];
        }
      }
    }
  }
}

void MarginalizeDiagonals(const MissingValueProblem& problem, ColumnsView<double> diagonals) {
  BlockSolver solver(problem);
  LaneValues forms{};
  for (size_t first = 0; first < problem.rows.size(); first += CountLanes()) {
    const RowGroup group = GetRowGroup(problem, first);
    solver.FactorizeBlocks(group);
    for (size_t j = 0; j < problem.size; ++j) {
      const double* const precision_row = problem.precision + j * problem.size;
      solver.SetRhs(group, [&](size_t /*row*/, size_t missing_index) {
        return precision_row[missing_index];
      });
      StoreVector(solver.ComputeQuadraticForm(), forms.data());
      for (size_t lane = 0; lane < group.size(); ++lane)
        diagonals[j][group[lane].index] -= forms[lane];
    }
  }
}

}  // namespace minrisk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace minrisk {

HWY_EXPORT(AddConditionalCovariances);
HWY_EXPORT(MarginalizeDiagonals);
HWY_EXPORT(ImputeConditionalMeans);

void ImputeConditionalMeans(const MissingValueProblem& problem, const double* mean,
                            ColumnsView<double> cells, double* log_densities) {
  if (!problem.rows.empty())
    HWY_DYNAMIC_DISPATCH(ImputeConditionalMeans)(problem, mean, cells, log_densities);
}

void AddConditionalCovariances(const MissingValueProblem& problem, const double* weights,
                               double* scatter) {
  if (!problem.rows.empty())
    HWY_DYNAMIC_DISPATCH(AddConditionalCovariances)(problem, weights, scatter);
}

void MarginalizeDiagonals(const MissingValueProblem& problem, ColumnsView<double> diagonals) {
  if (!problem.rows.empty()) HWY_DYNAMIC_DISPATCH(MarginalizeDiagonals)(problem, diagonals);
}

}  // namespace minrisk
#endif
