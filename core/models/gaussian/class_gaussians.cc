#include "core/models/gaussian/class_gaussians.h"

#include <algorithm>
#include <utility>

#include "core/base/status_macros.h"
#include "core/kernels/elementwise.h"
#include "core/models/gaussian/mixture_fit.h"

namespace minrisk {
namespace {

bool HasMissingValues(const Columns<double>& numbers) {
  for (size_t j = 0; j < numbers.count(); ++j) {
    if (!AreAllValuesFinite({numbers[j], numbers.rows()})) return true;
  }
  return false;
}

// Sums of squares are accurate only if they are taken about each class's mean.
v1::Mixture InitializeAtClassMeans(const MixtureProblem& problem) {
  v1::Component initial = MakeInitialComponent(problem, problem.prior.means, 1);
  initial.set_weight(1.0 / static_cast<double>(problem.known_classes.names.size()));
  v1::Mixture start;
  for (size_t c = 0; c < problem.known_classes.names.size(); ++c) {
    for (int j = 0; j < initial.mean_size(); ++j)
      initial.set_mean(j, problem.prior.class_means[j][c]);
    *start.add_components() = initial;
  }
  return start;
}

// Returns the weight of the rarest class divided by the mean class weight.
double ComputeRarestClassRatio(const MixtureProblem& problem) {
  const auto classes = static_cast<int>(problem.known_classes.names.size());
  return std::ranges::min(
             CountLevels(problem.known_classes.labels.data(), problem.rows.weights, classes)) *
         classes / problem.rows.total_weight();
}

}  // namespace

absl::StatusOr<std::vector<v1::Density>> FitClassGaussians(MixtureProblem problem,
                                                           const Progress& progress) {
  v1::Mixture mixture = InitializeAtClassMeans(problem);
  if (problem.is_full() && HasMissingValues(problem.rows.rows.numbers)) {
    // A rare class must converge too, although it contributes little to the objective.
    if (!problem.pools_covariance()) problem.tolerance *= ComputeRarestClassRatio(problem);
    ASSIGN_OR_RETURN(MixtureFit fit, RunEm(problem, std::move(mixture), progress));
    mixture = std::move(fit.mixture);
  } else {
    ASSIGN_OR_RETURN(mixture, RunEmStep(problem, std::move(mixture), progress));
    RETURN_IF_ERROR(LoadFittedMixture(mixture, problem).status());
  }
  std::vector<v1::Density> densities;
  for (v1::Component& component : *mixture.mutable_components()) {
    component.set_weight(1);
    *densities.emplace_back().mutable_mixture()->add_components() = std::move(component);
  }
  return densities;
}

}  // namespace minrisk
