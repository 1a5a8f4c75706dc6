// The standard normal distribution.
#pragma once

#include <cmath>
#include <numbers>

namespace minrisk {

inline constexpr double kHalfLogTwoPi = 0.91893853320467274178;

// P(Z <= z).
inline double ComputeNormalCdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

// The inverse of ComputeNormalCdf, by bisection. Slow, and limited to [-8, 8].
inline double ComputeNormalQuantile(double probability) {
  double z = 0;
  for (int halvings = 0; halvings < 48; ++halvings) {
    z += std::ldexp(ComputeNormalCdf(z) < probability ? 4 : -4, -halvings);
  }
  return z;
}

}  // namespace minrisk
