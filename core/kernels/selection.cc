#include "core/kernels/selection.h"

#include <algorithm>
#include <limits>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/selection.cc"
#include "hwy/foreach_target.h"
#include "core/kernels/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace minrisk::HWY_NAMESPACE {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Statistics of the values up to a limit and of those above it.
struct LimitPartition {
  double weight_within = 0;
  double max_within = -kInfinity;
  double min_beyond = kInfinity;
};

HWY_INLINE LimitPartition PartitionAtLimit(std::span<const double> values, const double* weights,
                                           double limit) {
  Vector weight = MakeZeros(), last = BroadcastValue(-kInfinity), first = BroadcastValue(kInfinity);
  const auto accumulate = [&](Vector x, Vector value_weight) HWY_ATTR {
    const auto within = hn::Le(x, BroadcastValue(limit));
    weight = hn::Add(weight, hn::IfThenElseZero(within, value_weight));
    last = hn::IfThenElse(within, hn::Max(last, x), last);
    first = hn::IfThenElse(within, first, hn::Min(first, x));
  };
  size_t i = 0;
  for (; i + CountLanes() <= values.size(); i += CountLanes())
    accumulate(LoadVector(&values[i]), LoadVector(weights + i));
  for (; i < values.size(); ++i) {
    accumulate(BroadcastValue(values[i]),
               hn::IfThenElseZero(hn::FirstN(kDoubles, 1), BroadcastValue(weights[i])));
  }
  return {SumLanes(weight), hn::GetLane(hn::MaxOfLanes(kDoubles, last)),
          hn::GetLane(hn::MinOfLanes(kDoubles, first))};
}

}  // namespace

size_t FindIndicesUpTo(std::span<const double> values, double limit, uint32_t* indices) {
  size_t count = 0;
  const auto scan = [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      indices[count] = static_cast<uint32_t>(i);
      count += static_cast<size_t>(values[i] <= limit);
    }
  };
  size_t i = 0;
  for (; i + CountLanes() <= values.size(); i += CountLanes()) {
    if (!hn::AllFalse(kDoubles, hn::Le(LoadVector(&values[i]), BroadcastValue(limit))))
      scan(i, i + CountLanes());
  }
  scan(i, values.size());
  return count;
}

// A bisection whose bounds snap to actual values, so that an outlier costs one step.
double FindLimitForWeight(std::span<const double> values, const double* weights, double weight) {
  constexpr int kMaxSteps = 32;
  constexpr double kMaxWeightRatio = 1.2;
  LimitPartition high = PartitionAtLimit(values, weights, kInfinity);
  if (high.weight_within < weight) return kInfinity;
  double low = PartitionAtLimit(values, weights, -kInfinity).min_beyond;
  for (int step = 0;
       step < kMaxSteps && low < high.max_within && high.weight_within > kMaxWeightRatio * weight;
       ++step) {
    const LimitPartition middle = PartitionAtLimit(values, weights, (low + high.max_within) / 2);
    if (middle.weight_within >= weight) {
      high = middle;
    } else {
      low = middle.min_beyond;
    }
  }
  return high.max_within;
}

}  // namespace minrisk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace minrisk {

HWY_EXPORT(FindIndicesUpTo);
HWY_EXPORT(FindLimitForWeight);

size_t FindIndicesUpTo(std::span<const double> values, double limit, uint32_t* indices) {
  return HWY_DYNAMIC_DISPATCH(FindIndicesUpTo)(values, limit, indices);
}

double FindLimitForWeight(std::span<const double> values, const double* weights, double weight) {
  return HWY_DYNAMIC_DISPATCH(FindLimitForWeight)(values, weights, weight);
}

}  // namespace minrisk
#endif
