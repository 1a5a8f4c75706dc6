#include "core/models/gaussian/mixture_fit.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <random>

#include "core/base/errors.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/models/gaussian/mixture.h"
#include "core/schema/training_set.h"

namespace minrisk {
namespace {

constexpr size_t kMaxParameters = 20'000'000;
// Each EM step factorises every full covariance, in time that grows as the cube of its size.
constexpr double kMaxFactorizationCost = 4e9;
constexpr size_t kPilotRows = 4096;
constexpr int kPilotIterations = 15;
constexpr int kPruningIterations = 6;
constexpr double kMinFraction = 1e-9;

// Returns a seeded subsample of at most kPilotRows rows, which bounds the cost of a fit.
WeightedRows SamplePilotRows(const MixtureProblem& problem, uint64_t seed) {
  RowSelection selection = SubsampleRows(problem.rows.weights, kPilotRows, seed);
  return {problem.rows.rows.GatherRows(selection.rows), std::move(selection.weights)};
}

MixtureProblem MakeSubproblem(const MixtureProblem& problem, const WeightedRows& rows,
                              int iterations) {
  MixtureProblem other(rows, problem.layout, problem.prior, problem);
  other.max_iterations = iterations;
  return other;
}

// Returns the column means of `problem.rows`, which may be the rows of one class.
std::vector<double> ComputeMeans(const MixtureProblem& problem) {
  std::vector<double> means = problem.prior.means;
  for (size_t j = 0; j < means.size(); ++j) {
    const Moments moments = ComputeMoments(problem.rows.rows.numbers[j], problem.rows.weights);
    if (moments.weight > 0) means[j] = moments.mean;
  }
  return means;
}

// Updates `nearest`, each row's squared distance to its nearest seed, for the new seed row `seed`.
void UpdateSeedDistances(const MixtureProblem& problem, size_t seed, std::vector<double>& nearest) {
  const EncodedRows& rows = problem.rows.rows;
  std::vector<double> distances(rows.size());
  for (size_t j = 0; j < rows.numbers.count(); ++j) {
    for (size_t i = 0; i < rows.size(); ++i) {
      const double difference = rows.numbers[j][i] - rows.numbers[j][seed];
      if (!std::isnan(difference)) {
        distances[i] += difference * difference / problem.prior.variances[j];
      }
    }
  }
  for (size_t j = 0; j < rows.categories.count(); ++j) {
    for (size_t i = 0; i < rows.size(); ++i) {
      if (rows.categories[j][i] != rows.categories[j][seed]) distances[i] += 1;
    }
  }
  for (size_t i = 0; i < rows.size(); ++i) nearest[i] = std::min(nearest[i], distances[i]);
}

void CenterOnRow(const EncodedRows& rows, size_t row, v1::Component& component) {
  for (int j = 0; j < component.mean_size(); ++j) {
    if (!std::isnan(rows.numbers[j][row])) component.set_mean(j, rows.numbers[j][row]);
  }
  for (int j = 0; j < component.tables_size(); ++j) {
    const int32_t level = rows.categories[j][row];
    if (level == kUnknownLevel) continue;
    auto& table = *component.mutable_tables(j)->mutable_probabilities();
    for (double& probability : table) probability /= 2;
    table[level] += 0.5;
  }
}

// k-means++: centers each component on a row drawn by its squared distance from earlier centers.
v1::Mixture InitializeMixture(const MixtureProblem& problem, int components,
                              std::mt19937_64& random) {
  const v1::Component initial = MakeInitialComponent(problem, ComputeMeans(problem), components);
  const std::vector<double>& weights = problem.rows.weights;
  std::vector<double> nearest(weights.size(), std::numeric_limits<double>::infinity());
  std::vector<double> sampling_weights = weights;
  v1::Mixture start;
  while (start.components_size() < components && std::ranges::max(sampling_weights) > 0) {
    const size_t row = std::discrete_distribution<size_t>(sampling_weights.begin(),
                                                          sampling_weights.end())(random);
    CenterOnRow(problem.rows.rows, row, *start.add_components() = initial);
    UpdateSeedDistances(problem, row, nearest);
    std::ranges::transform(weights, nearest, sampling_weights.begin(), std::multiplies());
  }
  for (v1::Component& component : *start.mutable_components()) {
    component.set_weight(1.0 / start.components_size());
  }
  return start;
}

// Removes the component whose removal decreases the log-likelihood least.
absl::Status PruneComponent(const MixtureProblem& problem, v1::Mixture& serialized) {
  ASSIGN_OR_RETURN(const Mixture mixture, Mixture::LoadFromProto(serialized, problem.layout));
  std::vector<double> gains(mixture.size());
  for (size_t b = 0; b < problem.rows.rows.block_count(); ++b) {
    const RowBlock rows = problem.rows.rows.block(b);
    const Columns<double> responsibilities = mixture.ComputeResponsibilities(rows);
    for (int k = 0; k < serialized.components_size(); ++k) {
      const double remaining_weight = std::max(kMinFraction, 1 - serialized.components(k).weight());
      for (size_t i = 0; i < rows.size(); ++i) {
        gains[k] += problem.rows.weights[b * kBlockRows + i] *
                    std::log(std::max(kMinFraction, 1 - responsibilities[k][i]) / remaining_weight);
      }
    }
  }
  auto& components = *serialized.mutable_components();
  components.DeleteSubrange(static_cast<int>(std::ranges::max_element(gains) - gains.begin()), 1);
  double total = 0;
  for (const v1::Component& component : components) total += component.weight();
  for (v1::Component& component : components) component.set_weight(component.weight() / total);
  return absl::OkStatus();
}

absl::StatusOr<MixtureFit> RunOneStart(const MixtureProblem& pilot, int components,
                                       int extra_components, std::mt19937_64& random,
                                       const Progress& progress) {
  const MixtureProblem pruning = MakeSubproblem(pilot, pilot.rows, kPruningIterations);
  v1::Mixture mixture = InitializeMixture(pilot, components + extra_components, random);
  while (mixture.components_size() > components) {
    ASSIGN_OR_RETURN(MixtureFit fit,
                     RunEm(pruning, std::move(mixture), progress.MakeSubrange(0, 0)));
    mixture = std::move(fit.mixture);
    if (mixture.components_size() > components) RETURN_IF_ERROR(PruneComponent(pilot, mixture));
  }
  return RunEm(pilot, std::move(mixture), progress);
}

// Counts the parameters of one component whose covariance has `covariance_entries` of them.
size_t CountParameters(const FeatureLayout& layout, size_t covariance_entries) {
  size_t count = 1 + layout.numeric_count + covariance_entries;
  for (const int levels : layout.level_counts) count += levels - 1;
  return count;
}

size_t CountCovarianceParameters(const FeatureLayout& layout, const MixtureSettings& settings) {
  if (settings.covariance == v1::COVARIANCE_SPHERICAL) return 1;
  return settings.is_full() ? layout.numeric_count * (layout.numeric_count + 1) / 2
                            : layout.numeric_count;
}

// Whether `status` reports a singular covariance, rather than a cancellation.
bool IsCollapseError(const absl::Status& status) { return absl::IsInvalidArgument(status); }

}  // namespace

v1::Component MakeInitialComponent(const MixtureProblem& problem, std::span<const double> mean,
                                   int count) {
  const FeatureLayout& layout = problem.layout;
  const bool full = problem.is_full();
  std::vector<double> variances = problem.prior.variances;
  for (double& variance : variances) variance /= count * count;
  if (problem.covariance == v1::COVARIANCE_SPHERICAL) {
    const double sum = std::accumulate(variances.begin(), variances.end(), 0.0);
    std::ranges::fill(variances,
                      problem.variance.value_or(sum / static_cast<double>(layout.numeric_count)));
  }
  v1::Component component;
  component.set_weight(1);
  const std::span<double> covariance_entries =
      full ? ResizeField(*component.mutable_covariance(),
                         layout.numeric_count * layout.numeric_count)
           : ResizeField(*component.mutable_variances(), layout.numeric_count);
  for (size_t j = 0; j < layout.numeric_count; ++j) {
    component.add_mean(mean[j]);
    covariance_entries[full ? j * layout.numeric_count + j : j] = variances[j];
  }
  for (const int levels : layout.level_counts) {
    std::ranges::fill(ResizeField(*component.add_tables()->mutable_probabilities(), levels),
                      1.0 / levels);
  }
  return component;
}

absl::Status CheckMixtureSize(const FeatureLayout& layout, const MixtureSettings& settings,
                              size_t components) {
  if (settings.is_full() &&
      static_cast<double>(components) * std::pow(layout.numeric_count, 3) > kMaxFactorizationCost) {
    return InvalidArgumentError(
        components, " full covariances over ", layout.numeric_count,
        " columns would take too long to fit. "
        "Use a diagonal covariance, naive_bayes or logistic, or fewer columns.");
  }
  const size_t parameters =
      components * CountParameters(layout, CountCovarianceParameters(layout, settings));
  if (parameters <= kMaxParameters) return absl::OkStatus();
  return InvalidArgumentError(
      "the model would have ", parameters, " parameters, and the limit is ", kMaxParameters,
      ". Use a diagonal covariance, fewer components, or fewer columns and levels.");
}

size_t EstimateMixtureFitBytes(const FeatureLayout& layout, const MixtureSettings& settings,
                               size_t component_count) {
  // Each parameter is held in a message, in a loaded density with its factorizations, and in sums.
  constexpr size_t kCopyCount = 6;
  const size_t covariance_count =
      layout.numeric_count * (settings.is_full() ? layout.numeric_count : 1);
  return kCopyCount * sizeof(double) * component_count * CountParameters(layout, covariance_count);
}

absl::StatusOr<MixtureFit> FitMixture(const MixtureProblem& problem, int components, uint64_t seed,
                                      const Progress& progress) {
  if (components == 1) {
    v1::Mixture start;
    *start.add_components() = MakeInitialComponent(problem, ComputeMeans(problem), 1);
    return RunEm(problem, std::move(start), progress);
  }
  const WeightedRows rows = SamplePilotRows(problem, seed);
  const MixtureProblem pilot = MakeSubproblem(problem, rows, kPilotIterations);
  std::mt19937_64 random(seed);
  absl::StatusOr<MixtureFit> best;
  for (int start = 0; start < problem.starts; ++start) {
    // Without shrinkage, extra components may become singular where the requested ones would not.
    const int extra_components = start == 0 || best.ok() ? problem.extra_components : 0;
    absl::StatusOr<MixtureFit> fit =
        RunOneStart(pilot, components, extra_components, random,
                    progress.MakeSubrange(0, 0.3).MakeStep(start, problem.starts));
    if (!fit.ok() && !IsCollapseError(fit.status())) return fit;
    if (!best.ok() || (fit.ok() && fit->trace.back() > best->trace.back() + 1e-9)) {
      best = std::move(fit);
    }
  }
  if (!best.ok()) return best;
  ASSIGN_OR_RETURN(MixtureFit fit, RunEm(problem, best->mixture, progress.MakeSubrange(0.3, 1)));
  // With the same rows and components, this run continues the trace of the best initialization.
  if (rows.size() == problem.rows.size() &&
      fit.mixture.components_size() == best->mixture.components_size()) {
    fit.trace.insert(fit.trace.begin(), best->trace.begin(), best->trace.end() - 1);
  }
  return fit;
}

absl::StatusOr<int> ChooseComponentCount(const MixtureProblem& problem, int max_components,
                                         uint64_t seed, const Progress& progress) {
  const WeightedRows rows = SamplePilotRows(problem, seed);
  const MixtureProblem pilot = MakeSubproblem(problem, rows, problem.max_iterations);
  // A subsample keeps the total weight, but its effective size is at most kPilotRows.
  const double total = rows.total_weight();
  const double effective_rows =
      problem.rows.size() > kPilotRows ? std::min<double>(total, kPilotRows) : total;
  const size_t covariance_parameters =
      problem.pools_covariance() ? 0 : CountCovarianceParameters(problem.layout, problem);
  const double penalty =
      static_cast<double>(CountParameters(problem.layout, covariance_parameters)) *
      std::log(std::max(effective_rows, 2.0)) / 2;
  int best = 1;
  double best_score = -std::numeric_limits<double>::infinity();
  for (int count = 1, misses = 0; count <= max_components && misses < 2; count += 1 + count / 4) {
    const absl::StatusOr<MixtureFit> fit =
        FitMixture(pilot, count, seed, progress.MakeStep(count - 1, max_components));
    if (!fit.ok()) {
      if (count == 1 || !IsCollapseError(fit.status())) return fit.status();
      break;
    }
    const double score = fit->log_likelihood * effective_rows / total - count * penalty;
    misses = score > best_score ? 0 : misses + 1;
    if (misses == 0) std::tie(best, best_score) = std::pair(count, score);
  }
  return best;
}

}  // namespace minrisk
