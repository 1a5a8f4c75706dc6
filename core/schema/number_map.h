#pragma once

#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/kernels/elementwise.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

// Encoded numbers are clamped to this magnitude, so that sums of their squares stay finite.
inline constexpr double kMaxNumberMagnitude = 1e100;

// The strictly increasing, piecewise linear map from original units to encoded values.
class NumberMap {
 public:
  static absl::StatusOr<NumberMap> LoadFromProto(const v1::NumberFeature& serialized);

  // NaN is propagated. `out` may alias `values`.
  void EncodeValues(std::span<const double> values, double* out) const;

  // Returns the value, in original units, that maps to `encoded`.
  double DecodeValue(double encoded) const;

  // Adds to out[i] the log of the map's slope at encoded[i], unless that is NaN. This converts a
  // log-density of encoded values to one in original units.
  void AddLogSlopes(std::span<const double> encoded, double* out) const;

 private:
  // Returns the ramp whose range contains `encoded`, and the offset from that ramp's start.
  std::pair<const Ramp*, double> FindRamp(double encoded) const;

  // The encoded value at the first ramp's origin.
  double start_ = 0;
  std::vector<Ramp> ramps_;
};

// Returns the map that standardizes `values` to weighted mean 0 and variance 1.
v1::NumberFeature FitStandardization(const double* values, std::span<const double> weights);

// Returns the map from a few of `values`, including the minimum and maximum, to the normal
// quantiles of their ranks. Outside that range it extrapolates linearly, so that an outlier is
// still an outlier when encoded.
v1::NumberFeature FitNormalScores(const double* values, std::span<const double> weights);

}  // namespace minrisk
