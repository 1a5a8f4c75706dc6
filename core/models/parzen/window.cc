#include "core/models/parzen/window.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "core/base/normal.h"

namespace minrisk {
namespace {

double ComputeLogGamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);  // std::lgamma writes a global.
}

WindowShape ToShape(v1::Kernel kernel) {
  switch (kernel) {
    case v1::KERNEL_RECTANGULAR:
      return WindowShape::kRectangular;
    case v1::KERNEL_TRIANGULAR:
      return WindowShape::kTriangular;
    case v1::KERNEL_EPANECHNIKOV:
      return WindowShape::kEpanechnikov;
    case v1::KERNEL_QUARTIC:
      return WindowShape::kQuartic;
    default:
      return WindowShape::kGaussian;
  }
}

// The cone 1 - r is an integral of ball indicator functions, so with m coordinates integrated out
// it is, up to the volume of their unit ball, the integral from r to 1 of (s^2 - r^2)^(m/2) ds.
// Returns its log.
double ComputeLogConeMarginal(double r2, size_t m) {
  const double complement = 1 - r2;
  const auto missing_count = static_cast<double>(m);
  if (m == 0) return std::log1p(-std::sqrt(r2));
  if (r2 >= 0.5 || missing_count * r2 > 8) {
    // A hypergeometric series, which converges quickly where the recurrence would cancel.
    double sum = 1;
    double term = 1;
    for (int n = 0; term > 1e-17 * sum; ++n)
      sum += term *= complement * (n + 0.5) / (n + 2 + missing_count / 2);
    return (missing_count / 2 + 1) * std::log(complement) + std::log(sum / (missing_count + 2));
  }
  double slice = 1 - std::sqrt(r2);
  if (m % 2 == 1) slice = r2 > 0 ? std::acosh(1 / std::sqrt(r2)) : 0;
  for (size_t step = 2 - m % 2; step <= m; step += 2) {
    const auto order = static_cast<double>(step);
    slice = (std::pow(complement, order / 2) - order * r2 * slice) / (order + 1);
  }
  return std::log(slice);
}

double DrawBeta(double a, double b, Random& random) {
  const double x = std::gamma_distribution<double>(a)(random);
  return x / (x + std::gamma_distribution<double>(b)(random));
}

}  // namespace

double ComputeLogBallVolume(size_t dimensions) {
  const double half = static_cast<double>(dimensions) / 2;
  return half * std::log(std::numbers::pi) - ComputeLogGamma(half + 1);
}

KernelWindow::KernelWindow(v1::Kernel kernel, size_t dimensions) : shape_(ToShape(kernel)) {
  for (size_t known_count = 0; known_count <= dimensions; ++known_count) {
    const double half = static_cast<double>(known_count) / 2;
    const size_t missing_count = dimensions - known_count;
    if (shape_ == WindowShape::kGaussian) {
      log_constants_.push_back(-2 * half * kHalfLogTwoPi);
    } else if (shape_ == WindowShape::kTriangular) {
      log_constants_.push_back(std::log(dimensions + 1) + ComputeLogBallVolume(missing_count) -
                               ComputeLogBallVolume(dimensions));
    } else {
      const double power = GetExponent() + static_cast<double>(missing_count) / 2;
      log_constants_.push_back(ComputeLogGamma(half + power + 1) - ComputeLogGamma(power + 1) -
                               half * std::log(std::numbers::pi));
    }
  }
}

double KernelWindow::GetExponent() const {
  if (shape_ == WindowShape::kRectangular) return 0;
  return shape_ == WindowShape::kEpanechnikov ? 1 : 2;
}

double KernelWindow::ComputeVariance() const {
  const auto d = static_cast<double>(dimensions());
  if (shape_ == WindowShape::kGaussian) return 1;
  return shape_ == WindowShape::kTriangular ? (d + 1) / ((d + 2) * (d + 3))
                                            : 1 / (d + 2 * GetExponent() + 2);
}

double KernelWindow::ComputeLogDensity(double squared_distance, size_t known_count) const {
  const size_t missing_count = dimensions() - known_count;
  const double constant = log_constants_[known_count];
  if (shape_ == WindowShape::kGaussian) return constant - squared_distance / 2;
  if (shape_ == WindowShape::kTriangular)
    return constant + ComputeLogConeMarginal(squared_distance, missing_count);
  return constant +
         (GetExponent() + static_cast<double>(missing_count) / 2) * std::log1p(-squared_distance);
}

void KernelWindow::DrawOffset(Random& random, std::span<double> out) const {
  for (double& x : out) x = random.DrawNormal();
  if (shape_ == WindowShape::kGaussian) return;
  const auto d = static_cast<double>(dimensions());
  const double radius = shape_ == WindowShape::kTriangular
                            ? DrawBeta(d, 2, random)
                            : std::sqrt(DrawBeta(d / 2, GetExponent() + 1, random));
  const double length = std::sqrt(std::inner_product(out.begin(), out.end(), out.begin(), 0.0));
  for (double& x : out) x *= radius / length;
}

}  // namespace minrisk
