#include "core/models/gaussian/m_step.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/base/spans.h"
#include "core/kernels/moments.h"

namespace minrisk {
namespace {

constexpr double kMinComponentFraction = 1e-12;

void AddElementwise(std::vector<double>& sums, const std::vector<double>& addend) {
  std::ranges::transform(sums, addend, sums.begin(), std::plus());
}

double SumValues(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

// The sums of squares about a component's new mean, including the ridge, and their total weights.
struct ScatterStatistics {
  std::vector<double> squares;  // As in ComponentSums, but with both triangles filled.
  std::vector<double> counts;   // Per column.
};

// Updates the mean of `component`, and returns the scatter about it.
ScatterStatistics UpdateMean(const ComponentSums& sums, double ridge, v1::Component& component) {
  const size_t size = sums.residuals.size();
  const bool full = !component.covariance().empty();
  ScatterStatistics scatter{sums.squares,
                            full ? std::vector<double>(size, sums.weight) : sums.counts};
  for (size_t j = 0; j < size; ++j) {
    const double shift = scatter.counts[j] > 0 ? sums.residuals[j] / scatter.counts[j] : 0;
    (*component.mutable_mean())[static_cast<int>(j)] += shift;
    double& diagonal_entry = scatter.squares[full ? j * size + j : j];
    diagonal_entry =
        std::max(0.0, diagonal_entry - shift * sums.residuals[j]) + ridge * sums.weight;
    for (size_t i = j + 1; i < size && full; ++i) {
      scatter.squares[i * size + j] = scatter.squares[j * size + i] -= shift * sums.residuals[i];
    }
  }
  return scatter;
}

void SetCovariance(const MixtureProblem& problem, const ScatterStatistics& scatter,
                   v1::Component& component) {
  const MixturePrior& prior = problem.prior;
  const size_t size = prior.variances.size();
  const auto estimate = [&](double squares, double count, double target, double prior_weight) {
    return count + prior_weight > 0 ? (squares + prior_weight * target) / (count + prior_weight)
                                    : target;
  };
  if (!component.covariance().empty()) {
    const std::span<double> covariance = ResizeField(*component.mutable_covariance(), size * size);
    for (size_t index = 0; index < covariance.size(); ++index) {
      const double target = index / size == index % size ? prior.variances[index % size] : 0;
      covariance[index] =
          estimate(scatter.squares[index], scatter.counts[0], target, prior.shrinkage);
    }
    return;
  }
  const std::span<double> variances = ResizeField(*component.mutable_variances(), size);
  if (problem.covariance == v1::COVARIANCE_SPHERICAL) {
    const auto columns = static_cast<double>(size);
    std::ranges::fill(
        variances, problem.variance.value_or(
                       estimate(SumValues(scatter.squares), SumValues(scatter.counts),
                                SumValues(prior.variances) / columns, prior.shrinkage * columns)));
    return;
  }
  for (size_t j = 0; j < size; ++j) {
    variances[j] =
        estimate(scatter.squares[j], scatter.counts[j], prior.variances[j], prior.shrinkage);
  }
}

void SetTables(const ComponentSums& sums, const MixturePrior& prior, v1::Component& component) {
  for (int j = 0; j < component.tables_size(); ++j) {
    std::vector<double> counts(sums.levels[j].begin() + 1, sums.levels[j].end());
    AddElementwise(counts, prior.pseudo_counts[j]);
    const double total = SumValues(counts);
    if (total <= 0) continue;
    std::ranges::transform(counts, component.mutable_tables(j)->mutable_probabilities()->begin(),
                           [&](double count) { return count / total; });
  }
}

}  // namespace

ComponentSums::ComponentSums(const FeatureLayout& layout, bool full)
    : counts(layout.numeric_count),
      residuals(layout.numeric_count),
      squares(layout.numeric_count * (full ? layout.numeric_count : 1)) {
  for (const int count : layout.level_counts) levels.emplace_back(count + 1);
}

void ComponentSums::AddRows(const Gaussian& gaussian, const RowBlock& rows,
                            const MissingPatterns& missing, const double* weights) {
  const double addend = std::reduce(weights, weights + rows.size());
  if (addend == 0) return;
  weight += addend;
  if (gaussian.is_full()) {
    gaussian.AddExpectedScatter(rows.numbers, missing, weights, residuals.data(), squares.data());
  } else {
    AddSquares(rows.numbers, weights, gaussian.mean().data(), counts.data(), residuals.data(),
               squares.data());
  }
  for (size_t j = 0; j < levels.size(); ++j) {
    for (size_t i = 0; i < rows.size(); ++i) levels[j][rows.categories[j][i] + 1] += weights[i];
  }
}

void ComponentSums::AddSums(const ComponentSums& other) {
  weight += other.weight;
  AddElementwise(counts, other.counts);
  AddElementwise(residuals, other.residuals);
  AddElementwise(squares, other.squares);
  for (size_t j = 0; j < levels.size(); ++j) AddElementwise(levels[j], other.levels[j]);
}

v1::Mixture RunMStep(const MixtureProblem& problem, v1::Mixture current,
                     std::span<const ComponentSums> sums) {
  double total = 0;
  for (const ComponentSums& component : sums) total += component.weight;
  v1::Mixture next;
  ScatterStatistics pooled{std::vector<double>(sums[0].squares.size()),
                           std::vector<double>(sums[0].counts.size())};
  for (int k = 0; k < current.components_size(); ++k) {
    if (sums[k].weight <= kMinComponentFraction * total && problem.known_classes.empty()) continue;
    v1::Component& component = *next.add_components();
    component = std::move(*current.mutable_components(k));
    component.set_weight(sums[k].weight / total);
    SetTables(sums[k], problem.prior, component);
    const ScatterStatistics scatter = UpdateMean(sums[k], problem.prior.ridge, component);
    if (problem.pools_covariance()) {
      AddElementwise(pooled.squares, scatter.squares);
      AddElementwise(pooled.counts, scatter.counts);
    } else {
      SetCovariance(problem, scatter, component);
    }
  }
  for (v1::Component& component : *next.mutable_components()) {
    if (problem.pools_covariance()) SetCovariance(problem, pooled, component);
    if (problem.method != v1::METHOD_EM) component.set_weight(1.0 / next.components_size());
  }
  return next;
}

double ComputeLogPrior(const MixtureProblem& problem, const v1::Mixture& serialized,
                       const Mixture& mixture) {
  const MixturePrior& prior = problem.prior;
  double sum = 0;
  for (int k = 0; k < serialized.components_size(); ++k) {
    if (k == 0 || !problem.pools_covariance()) {
      sum += prior.shrinkage * mixture.gaussian(k).ComputeMeanLogDensity(prior.variances);
    }
    for (int j = 0; j < serialized.components(k).tables_size(); ++j) {
      const std::span<const double> table =
          AsSpan(serialized.components(k).tables(j).probabilities());
      for (size_t level = 0; level < table.size(); ++level) {
        const double count = prior.pseudo_counts[j][level];
        if (count > 0) sum += count * std::log(table[level]);
      }
    }
  }
  return sum;
}

}  // namespace minrisk
