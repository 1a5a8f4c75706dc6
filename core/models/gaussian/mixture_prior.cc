#include "core/models/gaussian/mixture_prior.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/kernels/moments.h"
#include "tbb/parallel_for.h"

namespace minrisk {
namespace {

// The pooled variance is 0 where a column separates the classes, so it is floored at this fraction
// of the column's total variance.
constexpr double kMinVarianceFraction = 1e-3;

// Each class's weight in a column, and its sum of residuals about `center`.
std::vector<ResidualSums> SumByClass(const TrainingSet& sample, size_t column, double center) {
  // Adjacent rows use different accumulators, which avoids a loop-carried dependency.
  constexpr size_t kCopies = 4;
  std::vector<ResidualSums> copies(sample.class_count * kCopies);
  const double* const cells = sample.rows.numbers[column];
  for (size_t i = 0; i < sample.size(); ++i) {
    if (std::isnan(cells[i])) continue;
    const double weight = sample.weights[i];
    ResidualSums& class_sums = copies[sample.labels[i] * kCopies + i % kCopies];
    class_sums = {class_sums.weight + weight, class_sums.residuals + weight * (cells[i] - center),
                  class_sums.squares};
  }
  std::vector<ResidualSums> sums(sample.class_count);
  for (size_t index = 0; index < copies.size(); ++index) {
    sums[index / kCopies].weight += copies[index].weight;
    sums[index / kCopies].residuals += copies[index].residuals;
  }
  return sums;
}

void ComputeColumnStatistics(const TrainingSet& sample, size_t column, MixturePrior& prior) {
  const Moments overall = ComputeMoments(sample.rows.numbers[column], sample.weights);
  prior.means[column] = overall.mean;
  // The total variance minus the variance of the class means.
  double within = overall.variance;
  for (const ResidualSums& class_sums : SumByClass(sample, column, overall.mean)) {
    const double shift = class_sums.weight > 0 ? class_sums.residuals / class_sums.weight : 0;
    prior.class_means[column].push_back(overall.mean + shift);
    if (class_sums.weight > 0) within -= shift * class_sums.residuals / overall.weight;
  }
  // A column can be constant within one fold, though never in the whole table.
  prior.variances[column] =
      overall.variance > 0 ? std::max(within, kMinVarianceFraction * overall.variance) : 1;
}

// Returns pseudo-counts that sum to the level count, in proportion to the pooled level frequencies.
// Uniform pseudo-counts would make every rare level evidence for the smallest class.
std::vector<double> ComputePooledPseudoCounts(const TrainingSet& sample, size_t column) {
  const int levels = sample.layout.level_counts[column];
  std::vector<double> counts = CountLevels(sample.rows.categories[column], sample.weights, levels);
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0) + levels;
  for (double& count : counts) count = (count + 1) / total * levels;
  return counts;
}

}  // namespace

std::optional<double> GetUniformPseudoCount(const v1::TrainOptions& options, int levels) {
  const v1::Settings& settings = options.settings();
  if (settings.has_m()) return settings.m() / levels;
  if (settings.has_smoothing() || options.textbook()) return settings.smoothing();
  return std::nullopt;
}

MixturePrior MakeMixturePrior(const TrainingSet& sample, const v1::TrainOptions& options,
                              double default_shrinkage) {
  const v1::Settings& settings = options.settings();
  MixturePrior prior;
  const bool shrink_as_set = settings.has_shrinkage() || options.textbook();
  prior.shrinkage = shrink_as_set ? settings.shrinkage() : default_shrinkage;
  prior.ridge = settings.ridge();
  prior.means.resize(sample.layout.numeric_count);
  prior.variances.resize(sample.layout.numeric_count);
  prior.class_means.resize(sample.layout.numeric_count);
  tbb::parallel_for(size_t{0}, sample.layout.numeric_count,
                    [&](size_t j) { ComputeColumnStatistics(sample, j, prior); });
  for (size_t j = 0; j < sample.layout.level_counts.size(); ++j) {
    const int levels = sample.layout.level_counts[j];
    const std::optional<double> uniform = GetUniformPseudoCount(options, levels);
    prior.pseudo_counts.push_back(uniform ? std::vector<double>(levels, *uniform)
                                          : ComputePooledPseudoCounts(sample, j));
  }
  for (const FeatureLayout::Feature& feature : sample.layout.features) {
    if (!settings.has_beta_a() || feature.numeric_index != FeatureLayout::kNone ||
        feature.categorical_index == FeatureLayout::kNone)
      continue;
    std::vector<double>& counts = prior.pseudo_counts[feature.categorical_index];
    if (counts.size() != (feature.missing_is_evidence ? 3 : 2)) continue;
    counts[0] = settings.beta_b();
    counts[1] = settings.beta_a();
  }
  return prior;
}

}  // namespace minrisk
