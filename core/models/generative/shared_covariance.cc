#include "core/models/generative/shared_covariance.h"

#include <algorithm>
#include <cmath>

#include "Eigen/Cholesky"
#include "Eigen/Core"
#include "core/models/logistic/scorer.h"

namespace minrisk {
namespace {

// Bounds d' S^-1 d, the factor by which cancellation in the linear terms amplifies rounding error.
constexpr double kMaxSeparation = 1e4;

bool HasSharedCovariance(const v1::Generative& serialized) {
  return std::ranges::all_of(serialized.densities(), [&](const v1::Density& density) {
    if (density.mixture().components_size() != 1) return false;
    const auto& covariance = density.mixture().components(0).covariance();
    return !covariance.empty() &&
           std::ranges::equal(covariance,
                              serialized.densities(0).mixture().components(0).covariance());
  });
}

}  // namespace

std::unique_ptr<const Scorer> MakeEquivalentLinearScorer(const v1::Generative& serialized,
                                                         std::span<const double> priors,
                                                         const FeatureLayout& layout) {
  if (!HasSharedCovariance(serialized)) return nullptr;
  const auto size = static_cast<Eigen::Index>(layout.numeric_count);
  const auto get_mean = [&](const v1::Component& gaussian) {
    return Eigen::Map<const Eigen::VectorXd>(gaussian.mean().data(), size);
  };
  const v1::Component& first = serialized.densities(0).mixture().components(0);
  const Eigen::LLT<Eigen::MatrixXd> cholesky(
      Eigen::Map<const Eigen::MatrixXd>(first.covariance().data(), size, size));

  v1::Linear linear;
  *linear.mutable_means() = first.mean();
  for (size_t c = 0; const v1::Density& density : serialized.densities()) {
    const v1::Component& gaussian = density.mixture().components(0);
    const Eigen::VectorXd shift = get_mean(gaussian) - get_mean(first);
    const Eigen::VectorXd coefficients = cholesky.solve(shift);
    const double separation = shift.dot(coefficients);
    if (separation > kMaxSeparation) return nullptr;
    v1::LinearScore& score = *linear.add_classes();
    score.set_intercept(std::log(priors[c++] * gaussian.weight()) - separation / 2);
    score.mutable_coefficients()->Add(coefficients.begin(), coefficients.end());
    for (const v1::LevelProbabilities& table : gaussian.tables()) {
      v1::Numbers& entries = *score.add_levels();
      for (const double p : table.probabilities()) entries.add_values(std::log(p));
    }
  }
  // Loading can fail, for example if a level of probability 0 yields an infinite entry.
  return LoadLinearScorer(linear, priors.size(), layout).value_or(nullptr);
}

}  // namespace minrisk
