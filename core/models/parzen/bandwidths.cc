#include "core/models/parzen/bandwidths.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/errors.h"
#include "core/models/parzen/density.h"

namespace minrisk {

absl::Status CheckNamedWidths(const v1::Settings& settings, const FeatureLayout& layout) {
  std::vector<std::string> numbers;
  for (const FeatureLayout::Feature& feature : layout.features) {
    if (feature.numeric_index != FeatureLayout::kNone) numbers.push_back(feature.name);
  }
  for (const auto& [name, width] : settings.widths()) {
    if (std::ranges::contains(numbers, name)) continue;
    return InvalidArgumentError("widths names ", QuoteText(name),
                                ", which is not a numeric feature.",
                                FormatSpellingHint(name, numbers));
  }
  return absl::OkStatus();
}

double ComputeKernelStddev(const v1::Settings& settings, const FeatureLayout& layout) {
  return std::sqrt(KernelWindow(settings.kernel(), settings.radial() ? layout.numeric_count : 1)
                       .ComputeVariance());
}

v1::Parzen MakeKernel(const WeightedRows& rows, const FeatureLayout& layout,
                      const MixturePrior& prior, const v1::Settings& settings, v1::WidthRule rule,
                      double width) {
  // The effective count is at least the row count, even if the weights were scaled down.
  const double count = std::max(rows.total_weight(), static_cast<double>(rows.size()));
  const auto dimensions = static_cast<double>(layout.numeric_count);
  const double effective = rule == v1::WIDTH_RULE_SILVERMAN ? count * (dimensions + 2) / 4 : count;
  const double per_deviation =
      std::pow(effective, -1 / (dimensions + 4)) / ComputeKernelStddev(settings, layout);

  v1::Parzen kernel;
  kernel.set_kernel(settings.kernel());
  kernel.set_radial(settings.radial());
  for (const FeatureLayout::Feature& feature : layout.features) {
    if (feature.numeric_index == FeatureLayout::kNone) continue;
    double feature_width = rule == v1::WIDTH_RULE_ROOT_N ? width / std::sqrt(count) : width;
    if (settings.widths().contains(feature.name)) {
      feature_width = settings.widths().at(feature.name);
    } else if (rule == v1::WIDTH_RULE_SCOTT || rule == v1::WIDTH_RULE_SILVERMAN) {
      const Moments moments =
          ComputeMoments(rows.rows.numbers[feature.numeric_index], rows.weights);
      const double pooled = prior.variances[feature.numeric_index];
      const double scatter = moments.weight * moments.variance + prior.shrinkage * pooled;
      feature_width =
          per_deviation *
          std::sqrt(scatter > 0 ? scatter / (moments.weight + prior.shrinkage) : pooled);
    }
    kernel.add_widths(std::max(kMinKernelWidth, feature_width));
  }
  return kernel;
}

WeightedRows MakeKernelCenters(const WeightedRows& rows, const FeatureLayout& layout,
                               const v1::TrainOptions& options) {
  if (options.textbook() ||
      KernelWindow(options.settings().kernel(), 0).shape() == WindowShape::kGaussian) {
    return rows;
  }
  std::vector<size_t> indices(rows.size());
  std::ranges::iota(indices, 0);
  indices.push_back(0);
  WeightedRows centers{rows.rows.GatherRows(indices), rows.weights};
  centers.weights.push_back(rows.GetUnitWeight());
  for (size_t j = 0; j < layout.numeric_count; ++j)
    centers.rows.numbers[j][rows.size()] = kUnknownNumber;
  for (size_t j = 0; j < layout.level_counts.size(); ++j)
    centers.rows.categories[j][rows.size()] = kUnknownLevel;
  return centers;
}

}  // namespace minrisk
