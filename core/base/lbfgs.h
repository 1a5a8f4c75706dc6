#pragma once

#include <functional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace minrisk {

// Returns a function's non-negative value at `x`, and writes its `gradient`. An error stops the
// search.
using Objective =
    std::function<absl::StatusOr<double>(std::span<const double> x, std::span<double> gradient)>;

struct LbfgsOptions {
  // An estimate of the diagonal of the Hessian. Each entry is above 0.
  std::vector<double> curvatures;
  // The search ends when a step's predicted decrease is below this fraction of the value.
  double tolerance = 0;
  int max_iterations = 0;
};

// MinimizeByLbfgs's memory per element of `x`, with arguments: 20 doubles of history and 11 more.
inline constexpr size_t kLbfgsBytesPerParameter = 31 * sizeof(double);

// Sets `x` to the minimizer of the smooth convex `objective`, by limited-memory BFGS.
absl::Status MinimizeByLbfgs(const Objective& objective, const LbfgsOptions& options,
                             std::vector<double>& x);

}  // namespace minrisk
