#include "core/kernels/elementwise.h"

#include <algorithm>
#include <array>
#include <cmath>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/elementwise.cc"
#include "hwy/foreach_target.h"
#include "core/kernels/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace minrisk::HWY_NAMESPACE {
namespace {

// Sets out[i] = map(values[i]) for i >= `first`.
template <typename Map>
HWY_INLINE void TransformValues(std::span<const double> values, size_t first, double* out,
                                const Map& map) {
  size_t i = first;
  for (; i + CountLanes() <= values.size(); i += CountLanes())
    StoreVector(map(LoadVector(&values[i])), out + i);
  for (; i < values.size(); ++i) out[i] = hn::GetLane(map(BroadcastValue(values[i])));
}

// A branchless binary search.
HWY_INLINE size_t CountEdgesUpTo(double value, std::span<const double> edges) {
  size_t count = 0;
  for (size_t remaining = edges.size() + 1; remaining > 1; remaining -= remaining / 2) {
    count += remaining / 2 * static_cast<size_t>(value >= edges[count + remaining / 2 - 1]);
  }
  return count;
}

}  // namespace

bool HasValueOutside(std::span<const double> values, double low, double high) {
  size_t i = 0;
  for (; i + CountLanes() <= values.size(); i += CountLanes()) {
    const Vector x = LoadVector(&values[i]);
    if (!hn::AllFalse(kDoubles,
                      hn::Or(hn::Lt(x, BroadcastValue(low)), hn::Gt(x, BroadcastValue(high)))))
      return true;
  }
  return std::ranges::any_of(values.subspan(i), [&](double x) { return x < low || x > high; });
}

bool HasNaN(std::span<const double> values) {
  size_t i = 0;
  for (; i + CountLanes() <= values.size(); i += CountLanes()) {
    if (!hn::AllFalse(kDoubles, hn::IsNaN(LoadVector(&values[i])))) return true;
  }
  return std::ranges::any_of(values.subspan(i), [](double x) { return std::isnan(x); });
}

bool AreAllValuesFinite(std::span<const double> values) {
  // Multiplying by 0 yields NaN exactly for the non-finite values.
  const size_t lanes = CountLanes();
  Vector s0 = MakeZeros(), s1 = s0, s2 = s0, s3 = s0;
  size_t i = 0;
  for (; i + 4 * lanes <= values.size(); i += 4 * lanes) {
    AddProducts(MakeZeros(), LoadVector(&values[i]), LoadVector(&values[i + lanes]), s0, s1);
    AddProducts(MakeZeros(), LoadVector(&values[i + 2 * lanes]), LoadVector(&values[i + 3 * lanes]),
                s2, s3);
  }
  return SumLanes(hn::Add(hn::Add(s0, s1), hn::Add(s2, s3))) == 0 &&
         std::ranges::all_of(values.subspan(i), [](double x) { return std::isfinite(x); });
}

void RescaleValues(std::span<double> values, double slope, double offset) {
  TransformValues(values, 0, values.data(), [&](Vector x) HWY_ATTR {
    return hn::MulAdd(x, BroadcastValue(slope), BroadcastValue(offset));
  });
}

void ApplyLog(std::span<double> values) {
  TransformValues(values, 0, values.data(), [](Vector x) HWY_ATTR { return hn::Log(kDoubles, x); });
}

// `edges` is split into one run per lane. Each value selects its run by comparison with the runs'
// last edges, and is then compared with that run's other edges, which are shuffled into its lane.
void CountEdges(std::span<const double> values, std::span<const double> edges, uint16_t* counts) {
  constexpr size_t kMaxRunLength = 16;
  const size_t lanes = CountLanes();
  const size_t run = edges.size() / lanes + 1;
  size_t i = 0;
  if (run <= kMaxRunLength && values.size() >= lanes) {
    std::array<double, kMaxRunLength * kMaxLanes> edges_by_offset;
    std::array<int64_t, kMaxLanes> starts;
    for (size_t lane = 0; lane < lanes; ++lane) {
      starts[lane] = static_cast<int64_t>(lane * run);
      for (size_t run_offset = 0; run_offset < run; ++run_offset) {
        const size_t edge = lane * run + run_offset;
        edges_by_offset[run_offset * lanes + lane] =
            edge < edges.size() ? edges[edge] : std::numeric_limits<double>::infinity();
      }
    }
    const hn::RebindToSigned<Doubles> integers;
    const hn::Rebind<uint16_t, Doubles> shorts;
    for (; i + lanes <= values.size(); i += lanes) {
      const Vector x = LoadVector(&values[i]);
      const auto count_edge = [&](auto count, Vector edge) HWY_ATTR {
        return hn::Sub(count, hn::BitCast(integers, hn::VecFromMask(kDoubles, hn::Ge(x, edge))));
      };
      auto run_index = hn::Zero(integers);
      for (size_t lane = 0; lane + 1 < lanes; ++lane) {
        run_index =
            count_edge(run_index, BroadcastValue(edges_by_offset[(run - 1) * lanes + lane]));
      }
      auto count = hn::TableLookupLanes(hn::LoadU(integers, starts.data()),
                                        hn::IndicesFromVec(integers, run_index));
      const auto shuffle = hn::IndicesFromVec(kDoubles, run_index);
      for (size_t run_offset = 0; run_offset + 1 < run; ++run_offset) {
        count = count_edge(
            count, hn::TableLookupLanes(LoadVector(&edges_by_offset[run_offset * lanes]), shuffle));
      }
      hn::StoreU(hn::TruncateTo(shorts, hn::BitCast(hn::RebindToUnsigned<Doubles>(), count)),
                 shorts, counts + i);
    }
  }
  for (; i < values.size(); ++i) counts[i] = CountEdgesUpTo(values[i], edges);
}

void CopyNonMissing(const double* cells, size_t size, double* out) {
  size_t i = 0;
  for (; i + CountLanes() <= size; i += CountLanes()) {
    const Vector cell = LoadVector(cells + i);
    StoreVector(hn::IfThenElse(hn::IsNaN(cell), LoadVector(out + i), cell), out + i);
  }
  for (; i < size; ++i) out[i] = std::isnan(cells[i]) ? out[i] : cells[i];
}

void SumRamps(std::span<const double> values, double start, std::span<const Ramp> ramps,
              double limit, double* out) {
  const auto add_ramp = [](Vector sum, Vector x, const Ramp& ramp) HWY_ATTR {
    const Vector run = hn::Sub(x, BroadcastValue(ramp.origin));
    return hn::MulAdd(
        hn::Clamp(run, BroadcastValue(ramp.min_offset), BroadcastValue(ramp.max_offset)),
        BroadcastValue(ramp.slope), sum);
  };
  const auto clamp_sum = [&](Vector sum, Vector x) HWY_ATTR {
    return hn::IfThenElse(hn::IsNaN(x), x,
                          hn::Clamp(sum, BroadcastValue(-limit), BroadcastValue(limit)));
  };
  const size_t lanes = CountLanes();
  size_t i = 0;
  for (; i + 4 * lanes <= values.size(); i += 4 * lanes) {
    const double* const input = &values[i];
    const Vector x0 = LoadVector(input), x1 = LoadVector(input + lanes),
                 x2 = LoadVector(input + 2 * lanes), x3 = LoadVector(input + 3 * lanes);
    Vector s0 = BroadcastValue(start), s1 = s0, s2 = s0, s3 = s0;
    for (const Ramp& ramp : ramps) {
      s0 = add_ramp(s0, x0, ramp);
      s1 = add_ramp(s1, x1, ramp);
      s2 = add_ramp(s2, x2, ramp);
      s3 = add_ramp(s3, x3, ramp);
    }
    StoreVector(clamp_sum(s0, x0), out + i);
    StoreVector(clamp_sum(s1, x1), out + i + lanes);
    StoreVector(clamp_sum(s2, x2), out + i + 2 * lanes);
    StoreVector(clamp_sum(s3, x3), out + i + 3 * lanes);
  }
  TransformValues(values, i, out, [&](Vector x) HWY_ATTR {
    Vector sum = BroadcastValue(start);
    for (const Ramp& ramp : ramps) sum = add_ramp(sum, x, ramp);
    return clamp_sum(sum, x);
  });
}

}  // namespace minrisk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace minrisk {

HWY_EXPORT(AreAllValuesFinite);
HWY_EXPORT(HasValueOutside);
HWY_EXPORT(HasNaN);
HWY_EXPORT(CountEdges);
HWY_EXPORT(CopyNonMissing);
HWY_EXPORT(RescaleValues);
HWY_EXPORT(SumRamps);
HWY_EXPORT(ApplyLog);

bool AreAllValuesFinite(std::span<const double> values) {
  return HWY_DYNAMIC_DISPATCH(AreAllValuesFinite)(values);
}

void RescaleValues(std::span<double> values, double slope, double offset) {
  HWY_DYNAMIC_DISPATCH(RescaleValues)(values, slope, offset);
}

void ApplyLog(std::span<double> values) { HWY_DYNAMIC_DISPATCH(ApplyLog)(values); }

void CountEdges(std::span<const double> values, std::span<const double> edges, uint16_t* counts) {
  HWY_DYNAMIC_DISPATCH(CountEdges)(values, edges, counts);
}

void CopyNonMissing(const double* cells, size_t size, double* out) {
  HWY_DYNAMIC_DISPATCH(CopyNonMissing)(cells, size, out);
}

bool HasValueOutside(std::span<const double> values, double low, double high) {
  return HWY_DYNAMIC_DISPATCH(HasValueOutside)(values, low, high);
}

bool HasNaN(std::span<const double> values) { return HWY_DYNAMIC_DISPATCH(HasNaN)(values); }

void SumRamps(std::span<const double> values, double start, std::span<const Ramp> ramps,
              double limit, double* out) {
  HWY_DYNAMIC_DISPATCH(SumRamps)(values, start, ramps, limit, out);
}

}  // namespace minrisk
#endif
