#pragma once

#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "core/models/scorer.h"

namespace minrisk {

// The nearest-neighbour classifier: see v1::Neighbours. Its densities are
//
//   p(x | c) = k_c / (n_c V)
//
// for a class of weight n_c, where V is the volume of the ball that extends to the last neighbor.
// They do not integrate to 1.
absl::StatusOr<std::unique_ptr<const Scorer>> LoadKnnScorer(const v1::Neighbours& serialized,
                                                            std::span<const double> priors,
                                                            const FeatureLayout& layout);

}  // namespace minrisk
