#include "core/models/model_memory.h"

#include <numeric>

#include "core/kernels/pairwise.h"
#include "core/models/naive_bayes/product.h"

namespace minrisk {
namespace {

// The allocations that any one density or column makes, however small it is.
constexpr size_t kFixedDensityBytes = 512;
constexpr size_t kFixedColumnBytes = 128;

// Loaded bytes per byte of a parsed message. A name is also a key in up to three hash tables, and a
// density's parameter has a logarithm and a cumulative sum, or its covariance two factorizations.
constexpr size_t kNameExpansion = 6;
constexpr size_t kDensityExpansion = 4;
constexpr size_t kTableExpansion = 2;

// The rows of a ParzenDensity density or a neighbor index: padded columns, and tables of each
// category.
size_t EstimateStoredRowsBytes(const v1::StoredRows& rows, const FeatureLayout& layout) {
  // Weights, their cumulative sums, labels and the order of the rows.
  constexpr size_t kExtraColumnCount = 4;
  constexpr size_t kTablesPerCategory = 4;
  const size_t column_count = layout.numeric_count + layout.level_counts.size() + kExtraColumnCount;
  const size_t level_count =
      std::accumulate(layout.level_counts.begin(), layout.level_counts.end(), size_t{0});
  return column_count *
             (kFixedColumnBytes + GetColumnCapacity(rows.weights_size()) * sizeof(double)) +
         kTablesPerCategory * level_count * sizeof(double);
}

size_t EstimateDensityBytes(const v1::Density& density, const FeatureLayout& layout) {
  if (density.has_parzen()) {
    return kFixedDensityBytes + EstimateStoredRowsBytes(density.parzen().rows(), layout);
  }
  if (!density.has_product()) {
    return kFixedDensityBytes + kDensityExpansion * density.SpaceUsedLong();
  }
  size_t bytes = kFixedColumnBytes * layout.features.size();
  for (const v1::Factor& factor : density.product().factors()) {
    bytes += kFixedDensityBytes +
             EstimateDensityBytes(factor.density(), MakeFactorLayout(factor, layout));
  }
  return bytes;
}

}  // namespace

size_t EstimateModelBytes(const v1::Model& serialized, const FeatureLayout& layout) {
  size_t bytes = kNameExpansion * serialized.classes().SpaceUsedExcludingSelfLong() +
                 kDensityExpansion * serialized.population().SpaceUsedLong() +
                 kTableExpansion *
                     (serialized.training().SpaceUsedLong() + serialized.linear().SpaceUsedLong() +
                      serialized.scorecard().SpaceUsedLong());
  for (const v1::Feature& feature : serialized.features()) {
    bytes += kNameExpansion * feature.SpaceUsedLong();
  }
  for (const v1::Density& density : serialized.generative().densities()) {
    bytes += EstimateDensityBytes(density, layout);
  }
  if (serialized.has_neighbours())
    bytes += EstimateStoredRowsBytes(serialized.neighbours().rows(), layout);
  return bytes;
}

}  // namespace minrisk
