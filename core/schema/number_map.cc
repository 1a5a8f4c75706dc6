#include "core/schema/number_map.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/infinity.h"
#include "core/base/normal.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/schema/quantiles.h"
#include "core/schema/training_set.h"

namespace minrisk {
namespace {

constexpr size_t kMaxKnots = 64;

// Knots are about this far apart in normal scores, up to kKnotsEachSide steps from the median.
constexpr double kKnotStep = 0.5;
constexpr int kKnotsEachSide = 5;

bool IsValidSlope(double slope) { return slope > 0 && std::isfinite(slope); }

}  // namespace

absl::StatusOr<NumberMap> NumberMap::LoadFromProto(const v1::NumberFeature& serialized) {
  NumberMap map;
  const std::span<const double> knots = AsSpan(serialized.knots());
  const std::span<const double> scores = AsSpan(serialized.scores());
  if (knots.empty() && scores.empty()) {
    const double slope = serialized.has_scale() ? 1 / serialized.scale() : 1;
    if (!std::isfinite(serialized.center()))
      return InvalidArgumentError("center must be a finite number.");
    if (!IsValidSlope(slope)) return InvalidArgumentError("scale must be a finite number above 0.");
    map.ramps_.push_back({serialized.center(), -kInfinity, kInfinity, slope});
    return map;
  }
  if (knots.size() < 2 || knots.size() > kMaxKnots || serialized.has_scale() ||
      serialized.center() != 0) {
    return InvalidArgumentError("specify 2 to ", kMaxKnots,
                                " knots with their scores, or center and scale.");
  }
  RETURN_IF_ERROR(CheckFinite("knots", knots, knots.size()));
  RETURN_IF_ERROR(CheckFinite("scores", scores, knots.size()));
  map.start_ = scores[0];
  for (size_t k = 1; k < knots.size(); ++k) {
    const double length = knots[k] - knots[k - 1];
    const double slope = (scores[k] - scores[k - 1]) / length;
    if (length <= 0 || !IsValidSlope(slope))
      return InvalidArgumentError("knots and scores must strictly increase.");
    map.ramps_.push_back({knots[k - 1], 0, length, slope});
  }
  map.ramps_.front().min_offset = -kInfinity;
  map.ramps_.back().max_offset = kInfinity;
  return map;
}

void NumberMap::EncodeValues(std::span<const double> values, double* out) const {
  SumRamps(values, start_, ramps_, kMaxNumberMagnitude, out);
}

std::pair<const Ramp*, double> NumberMap::FindRamp(double encoded) const {
  double rise = encoded - start_;
  const Ramp* ramp = ramps_.data();
  for (; ramp != &ramps_.back() && rise > ramp->max_offset * ramp->slope; ++ramp) {
    rise -= ramp->max_offset * ramp->slope;
  }
  return {ramp, rise};
}

double NumberMap::DecodeValue(double encoded) const {
  const auto [ramp, rise] = FindRamp(encoded);
  constexpr double kMaxDouble = std::numeric_limits<double>::max();
  return std::clamp(ramp->origin + rise / ramp->slope, -kMaxDouble, kMaxDouble);
}

void NumberMap::AddLogSlopes(std::span<const double> encoded, double* out) const {
  std::array<double, kMaxKnots> logs{};
  std::ranges::transform(ramps_, logs.begin(), &Ramp::slope);
  ApplyLog(std::span(logs).first(ramps_.size()));
  for (size_t i = 0; i < encoded.size(); ++i) {
    if (!std::isnan(encoded[i])) out[i] += logs[FindRamp(encoded[i]).first - ramps_.data()];
  }
}

v1::NumberFeature FitStandardization(const double* values, std::span<const double> weights) {
  // Scaling by a power of two near the maximum magnitude keeps the squares in range.
  double max_magnitude = 0;
  for (size_t i = 0; i < weights.size(); ++i)
    max_magnitude = std::fmax(max_magnitude, std::abs(values[i]));
  const double unit = max_magnitude > 0 ? std::ldexp(1, std::ilogb(max_magnitude)) : 1;
  std::vector<double> scaled(weights.size());
  for (size_t i = 0; i < weights.size(); ++i) scaled[i] = values[i] / unit;
  const Moments moments = ComputeMoments(scaled.data(), weights);

  v1::NumberFeature feature;
  feature.set_center(moments.mean * unit);
  if (moments.variance > 0) feature.set_scale(std::max(std::sqrt(moments.variance) * unit, 1e-300));
  return feature;
}

v1::NumberFeature FitNormalScores(const double* values, std::span<const double> weights) {
  const std::vector<WeightedValue> weighted_values = SumWeightsByValue(values, weights);
  if (weighted_values.size() < 2) return FitStandardization(values, weights);
  const double total = SumValueWeights(weighted_values);

  std::vector<double> knots;
  std::vector<double> scores;
  int step = -kKnotsEachSide;
  double next_fraction = ComputeNormalCdf(kKnotStep * step);
  double weight_below = 0;
  bool after_jump = true;
  for (const WeightedValue& entry : weighted_values) {
    const double rank = (weight_below + entry.weight / 2) / total;
    weight_below += entry.weight;
    int crossed_count = 0;
    for (; step <= kKnotsEachSide && weight_below >= next_fraction * total; ++crossed_count) {
      next_fraction = ComputeNormalCdf(kKnotStep * ++step);
    }
    // The rank jumps at a heavily repeated value, so the value after it is a knot too.
    if (crossed_count > 0 || after_jump || &entry == &weighted_values.back()) {
      const double score = ComputeNormalQuantile(rank);
      if (scores.empty() || score > scores.back() + 1e-6) {
        knots.push_back(entry.value);
        scores.push_back(score);
      }
    }
    after_jump = crossed_count > 1;
  }
  if (knots.size() < 2) return FitStandardization(values, weights);

  const size_t last = knots.size() - 1;
  const size_t middle =
      std::ranges::min_element(scores, {}, [](double z) { return std::abs(z); }) - scores.begin();
  // Returns the knot whose score is 1 beyond that of knot `end`. If values become sparser toward
  // `end`, new rows will lie much further out, so `trend` reduces the tail's slope again.
  const auto extrapolate_knot = [&](size_t end, size_t inner) {
    const auto inverse_slope = [&](size_t from) {
      return (knots[end] - knots[from]) / (scores[end] - scores[from]);
    };
    const double baseline = inverse_slope(middle == end ? inner : middle);
    const double trend = std::max(1.0, inverse_slope(inner) / baseline);
    return knots[end] + std::copysign(baseline * trend * trend, scores[end] - scores[inner]);
  };
  v1::NumberFeature feature;
  feature.add_knots(extrapolate_knot(0, 1));
  feature.add_scores(scores[0] - 1);
  feature.mutable_knots()->Add(knots.begin(), knots.end());
  feature.mutable_scores()->Add(scores.begin(), scores.end());
  feature.add_knots(extrapolate_knot(last, last - 1));
  feature.add_scores(scores[last] + 1);
  // Values a few bits apart can produce slopes that are out of range.
  return NumberMap::LoadFromProto(feature).ok() ? feature : FitStandardization(values, weights);
}

}  // namespace minrisk
