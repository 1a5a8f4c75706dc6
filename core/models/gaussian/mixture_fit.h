// EM initialization and selection of the component count.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/models/gaussian/em.h"

namespace minrisk {

// Returns enough pseudo-observations to give the covariance of `settings` full rank without data.
inline double GetDefaultShrinkage(const FeatureLayout& layout, const MixtureSettings& settings) {
  return 2 + (settings.is_full() ? static_cast<double>(layout.numeric_count) : 0);
}

// InvalidArgument, with the remedy, if the `components` would need too much memory or time.
absl::Status CheckMixtureSize(const FeatureLayout& layout, const MixtureSettings& settings,
                              size_t components);

// Returns the peak parameter memory of fitting and loading `component_count` components.
size_t EstimateMixtureFitBytes(const FeatureLayout& layout, const MixtureSettings& settings,
                               size_t component_count);

// Returns one of `count` components, with the prior variances / count^2 and uniform level tables.
v1::Component MakeInitialComponent(const MixtureProblem& problem, std::span<const double> mean,
                                   int count);

// Fits up to `components` components, and no more than there are distinct rows. Runs several
// k-means++ initializations on a seeded subsample, then refines the best on all rows.
absl::StatusOr<MixtureFit> FitMixture(const MixtureProblem& problem, int components, uint64_t seed,
                                      const Progress& progress);

// Returns the component count, up to `max_components`, with the best Bayesian information criterion
// on a seeded subsample.
absl::StatusOr<int> ChooseComponentCount(const MixtureProblem& problem, int max_components,
                                         uint64_t seed, const Progress& progress);

}  // namespace minrisk
