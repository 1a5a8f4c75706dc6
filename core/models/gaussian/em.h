// Expectation-maximisation for mixtures, on weighted rows with missing values.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/models/gaussian/mixture.h"
#include "core/models/gaussian/mixture_prior.h"
#include "core/schema/rows.h"
#include "minrisk/v1/density.pb.h"
#include "minrisk/v1/options.pb.h"

namespace minrisk {

// Hyperparameters of a mixture fit.
struct MixtureSettings {
  v1::Covariance covariance = v1::COVARIANCE_DIAGONAL;
  // Both kinds of k-means need a spherical covariance, which they pool.
  v1::Method method = v1::METHOD_EM;
  // If set, the spherical variance is fixed at this value instead of estimated.
  std::optional<double> variance = std::nullopt;
  // All components have one covariance, although its form is diagonal.
  bool pooled = false;
  int max_iterations = 100;
  // EM stops once an iteration improves the objective by less than this per row.
  double tolerance = 1e-4;
  // The number of random initializations.
  int starts = 2;
  // Each initialization has this many extra components, which are pruned one by one, least useful
  // first. That avoids most local optima in which one component spans two clusters.
  int extra_components = 3;

  bool is_full() const {
    return covariance == v1::COVARIANCE_FULL || covariance == v1::COVARIANCE_SHARED;
  }
  bool pools_covariance() const {
    return pooled || covariance == v1::COVARIANCE_SHARED || method != v1::METHOD_EM;
  }
};

// Class labels that determine each row's component.
struct KnownClasses {
  std::span<const int32_t> labels;
  std::vector<std::string> names;

  bool empty() const { return names.empty(); }
};

// The inputs of a mixture fit. Borrows `rows`, `layout` and `prior`.
struct MixtureProblem : MixtureSettings {
  MixtureProblem(const WeightedRows& all_rows, const FeatureLayout& columns,
                 const MixturePrior& mixture_prior, const MixtureSettings& settings = {})
      : MixtureSettings(settings), rows(all_rows), layout(columns), prior(mixture_prior) {}

  const WeightedRows& rows;
  const FeatureLayout& layout;
  const MixturePrior& prior;
  KnownClasses known_classes;
};

struct MixtureFit {
  v1::Mixture mixture;
  // The log-likelihood of the rows under `mixture`, excluding the prior's pseudo-observations.
  double log_likelihood = 0;
  // The penalised log-likelihood per row, at the start and after each iteration. Non-decreasing.
  std::vector<double> trace;
  bool converged = false;
};

// Runs EM from `start`, and drops any component whose weight reaches 0. The result is independent
// of the thread count. InvalidArgument if a covariance becomes singular without shrinkage.
absl::StatusOr<MixtureFit> RunEm(const MixtureProblem& problem, v1::Mixture start,
                                 const Progress& progress);

// Runs one EM step for known classes without evaluating densities. The result may be singular.
absl::StatusOr<v1::Mixture> RunEmStep(const MixtureProblem& problem, v1::Mixture start,
                                      const Progress& progress);

// Loads the result of an EM step. InvalidArgument, with the remedy, if a covariance is singular.
absl::StatusOr<Mixture> LoadFittedMixture(const v1::Mixture& serialized,
                                          const MixtureProblem& problem);

}  // namespace minrisk
