#include "core/models/parzen/point_set.h"

#include <algorithm>
#include <numeric>

#include "core/kernels/elementwise.h"
#include "core/schema/training_set.h"

namespace minrisk {

PointSet::PointSet(const WeightedRows& rows, const FeatureLayout& layout,
                   std::span<const double> factors)
    : cells_(layout.numeric_count + layout.level_counts.size(), GetColumnCapacity(rows.size())) {
  for (size_t j = 0; j < layout.numeric_count; ++j) {
    const std::span<const double> cells(rows.rows.numbers[j], rows.size());
    const Moments moments = ComputeMoments(cells.data(), rows.weights);
    const double factor = factors[j];
    const double variance = moments.weight > 0 ? moments.variance : 1;
    numbers_.push_back({moments.mean, factor, variance * factor * factor, HasNaN(cells)});
    std::ranges::transform(cells, cells_[j], [&](double x) { return (x - moments.mean) * factor; });
  }
  for (size_t j = 0; j < layout.level_counts.size(); ++j) {
    const std::span<const int32_t> cells(rows.rows.categories[j], rows.size());
    std::ranges::transform(cells, cells_[layout.numeric_count + j], [](int32_t observed) {
      return observed == kUnknownLevel ? kUnknownNumber : observed;
    });
    std::vector<double>& level_fractions = level_fractions_.emplace_back(
        CountLevels(cells.data(), rows.weights, layout.level_counts[j]));
    const double observed = std::accumulate(level_fractions.begin(), level_fractions.end(), 0.0);
    for (double& fraction : level_fractions)
      fraction = observed > 0 ? fraction / observed : 1.0 / layout.level_counts[j];
  }
}

}  // namespace minrisk
