#pragma once

#include <span>
#include <vector>

#include "core/base/random.h"
#include "core/kernels/pairwise.h"
#include "minrisk/v1/options.pb.h"

namespace minrisk {

// The log of the volume of the unit ball.
double ComputeLogBallVolume(size_t dimensions);

// A kernel of width 1 that depends on the distance alone, as a density in `dimensions` dimensions.
// A product kernel is one window of one dimension per feature.
class KernelWindow {
 public:
  KernelWindow(v1::Kernel kernel, size_t dimensions);

  WindowShape shape() const { return shape_; }
  size_t dimensions() const { return log_constants_.size() - 1; }

  // Returns the variance of each coordinate.
  double ComputeVariance() const;

  // Returns the log marginal density of `known_count` coordinates whose squares sum to
  // `squared_distance`, which must be below 1 for a bounded shape.
  double ComputeLogDensity(double squared_distance, size_t known_count) const;

  // Writes dimensions() coordinates.
  void DrawOffset(Random& random, std::span<double> out) const;

 private:
  // Returns the exponent p of the shapes (1 - r^2)^p.
  double GetExponent() const;

  WindowShape shape_;
  std::vector<double> log_constants_;  // By the number of known coordinates.
};

}  // namespace minrisk
