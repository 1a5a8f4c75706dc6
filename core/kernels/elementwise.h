// Single-pass kernels over plain arrays. Unlike the other kernels, they need no padding.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

namespace minrisk {

// Whether any of `values` is below `low` or above `high`. NaN is neither.
bool HasValueOutside(std::span<const double> values, double low, double high);

inline bool HasInfinity(std::span<const double> values) {
  return HasValueOutside(values, std::numeric_limits<double>::lowest(),
                         std::numeric_limits<double>::max());
}

bool HasNaN(std::span<const double> values);

// Faster than HasInfinity or HasNaN when the result is true.
bool AreAllValuesFinite(std::span<const double> values);

// Replaces each value with slope * value + offset.
void RescaleValues(std::span<double> values, double slope, double offset);

// Replaces each value, which must be finite and above 0, with its natural logarithm.
void ApplyLog(std::span<double> values);

// Sets counts[i] to the number of ascending `edges` that are at most values[i], which must be
// finite or NaN. The count for NaN is 0.
void CountEdges(std::span<const double> values, std::span<const double> edges, uint16_t* counts);

// Copies the non-NaN `cells` to `out`, and leaves the other elements of `out` unchanged.
void CopyNonMissing(const double* cells, size_t size, double* out);

// slope * clamp(x - origin, min_offset, max_offset).
struct Ramp {
  double origin = 0;
  double min_offset = 0;
  double max_offset = 0;
  double slope = 1;
};

// out[i] = start + the sum of `ramps` at values[i], clamped to [-limit, limit]. NaN is propagated.
// `out` may alias `values`.
void SumRamps(std::span<const double> values, double start, std::span<const Ramp> ramps,
              double limit, double* out);

}  // namespace minrisk
