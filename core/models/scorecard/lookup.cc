#include "core/models/scorecard/lookup.h"

#include <cmath>

#include "core/kernels/elementwise.h"

namespace minrisk::scorecard {

BinLookup::BinLookup(const FeatureLayout& layout, size_t feature, std::span<const double> edges)
    : number_(layout.features[feature].numeric_index),
      category_(layout.features[feature].categorical_index),
      size_(number_ == FeatureLayout::kNone
                ? layout.level_counts[category_]
                : edges.size() + (category_ == FeatureLayout::kNone ? 1 : 2)),
      edges_(edges.begin(), edges.end()) {}

void BinLookup::FindBins(const RowBlock& rows, size_t first, std::span<BinIndex> bins) const {
  const int32_t* levels =
      category_ == FeatureLayout::kNone ? nullptr : rows.categories[category_] + first;
  if (number_ == FeatureLayout::kNone) {
    for (size_t i = 0; i < bins.size(); ++i) {
      bins[i] = levels[i] == kUnknownLevel ? unknown() : static_cast<BinIndex>(levels[i]);
    }
    return;
  }
  const std::span<const double> values(rows.numbers[number_] + first, bins.size());
  CountEdges(values, edges_, bins.data());
  if (AreAllValuesFinite(values)) return;
  for (size_t i = 0; i < bins.size(); ++i) {
    // CountEdges yields 0 for a missing value. Arithmetic avoids an unpredictable branch.
    const size_t missing_bin = unknown() - static_cast<size_t>(levels != nullptr && levels[i] == 1);
    bins[i] += missing_bin * static_cast<size_t>(std::isnan(values[i]));
  }
}

}  // namespace minrisk::scorecard
