#include "core/models/scorecard/bins.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/base/parallel.h"
#include "core/base/status_macros.h"
#include "core/schema/quantiles.h"

namespace minrisk::scorecard {
namespace {

// Edges are computed from at most this many rows.
constexpr size_t kRowsForEdges = 100'000;

// A numeric feature is split at this many quantiles, and more finely in each tail while a tail bin
// has at least kMinTailRows rows.
constexpr int kQuantiles = 32;
constexpr int kTailCuts = 3;
constexpr double kMinTailRows = 5;

// A value with at least this fraction of the rows gets a dedicated bin.
constexpr double kDedicatedBinFraction = 1.0 / 32;

// A special value also has a dedicated bin, whose score is not smoothed toward adjacent bins. It
// has kSpecialValueFraction of the rows, or is rarer but is the minimum, the maximum, or
// kRareSpecialValueRatio times as frequent as the average value.
constexpr double kSpecialValueFraction = 0.05;
constexpr double kRareSpecialValueFraction = 0.01;
constexpr double kRareSpecialValueRows = 30;
constexpr double kRareSpecialValueRatio = 10;

// The maximum cell count of a categorical feature, excluding the unknown cell.
constexpr int kCategoryCells = 32;

std::vector<WeightedValue> CountSelectedValues(const double* column,
                                               const RowSelection& selection) {
  std::vector<double> cells(selection.rows.size());
  std::ranges::transform(selection.rows, cells.begin(), [&](size_t row) { return column[row]; });
  return SumWeightsByValue(cells.data(), selection.weights);
}

// Returns the ascending cumulative weights at which to split rows of weight `total`.
std::vector<double> ComputeCutWeights(double total) {
  std::vector<double> cuts;
  for (int k = 1; k < kQuantiles; ++k) cuts.push_back(total * k / kQuantiles);
  for (int k = 1; k <= kTailCuts; ++k) {
    const double tail = std::ldexp(total / kQuantiles, -k);
    if (tail >= kMinTailRows) cuts.insert(cuts.end(), {tail, total - tail});
  }
  std::ranges::sort(cuts);
  return cuts;
}

// Slightly below the midpoint, so that a value exactly halfway has the same bin in any unit.
double ComputeEdge(double below, double above) {
  const double edge = std::lerp(below, above, 0.5 - 1e-7);
  return edge > below ? edge : above;
}

bool IsSpecialValue(std::span<const WeightedValue> values, size_t i, double total) {
  const double weight = values[i].weight;
  if (values.size() <= 2) return false;
  if (weight >= kSpecialValueFraction * total) return true;
  const bool is_distinctive =
      i == 0 || i + 1 == values.size() ||
      weight >= kRareSpecialValueRatio * total / static_cast<double>(values.size());
  return is_distinctive &&
         weight >= std::max(kRareSpecialValueRows, kRareSpecialValueFraction * total);
}

void ComputeNumericBins(std::span<const WeightedValue> values, FeatureBins& bins) {
  double total = 0;
  for (const WeightedValue& value : values) total += value.weight;
  const auto has_dedicated_bin = [&](size_t i) {
    return std::ssize(values) <= kQuantiles || values[i].weight >= kDedicatedBinFraction * total ||
           IsSpecialValue(values, i, total);
  };
  double remaining_weight = 0;
  for (size_t i = 0; i < values.size(); ++i)
    remaining_weight += has_dedicated_bin(i) ? 0 : values[i].weight;
  const std::vector<double> quantiles = ComputeCutWeights(remaining_weight);

  auto next = quantiles.begin();
  double cumulative_weight = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const bool dedicated = has_dedicated_bin(i);
    if (IsSpecialValue(values, i, total)) bins.special_bins.push_back(bins.edges.size());
    if (i + 1 == values.size()) break;
    bool cut = dedicated || has_dedicated_bin(i + 1);
    cumulative_weight += dedicated ? 0 : values[i].weight;
    for (; next != quantiles.end() && *next <= cumulative_weight; ++next) cut = true;
    if (cut) bins.edges.push_back(ComputeEdge(values[i].value, values[i + 1].value));
  }
  bins.ordered = bins.edges.size() + 1;
}

std::vector<double> ComputeBinFractions(const BinIndex* bins, std::span<const double> weights,
                                        size_t count) {
  std::vector<double> fractions(count + 1);
  for (size_t i = 0; i < weights.size(); ++i) fractions[bins[i]] += weights[i];
  fractions.pop_back();
  const double total = std::accumulate(fractions.begin(), fractions.end(), 0.0);
  for (double& fraction : fractions)
    fraction = total > 0 ? fraction / total : 1 / static_cast<double>(count);
  return fractions;
}

std::vector<CellIndex> AssignCells(const FeatureBins& bins) {
  std::vector<size_t> order(bins.size());
  std::ranges::iota(order, 0);
  size_t cells = bins.size();
  if (bins.ordered == 0) {
    std::ranges::sort(order, {}, [&](size_t bin) { return std::pair(-bins.fractions[bin], bin); });
    cells = std::min<size_t>(cells, kCategoryCells);
  }
  std::vector<CellIndex> cell_of(bins.size() + 1, cells);
  for (size_t rank = 0; rank < order.size(); ++rank) {
    cell_of[order[rank]] = std::min(rank, cells - 1);
  }
  return cell_of;
}

}  // namespace

BinnedSubsample::BinnedSubsample(const BinnedSample& parent, const RowSelection& selection)
    : parent_(parent) {
  const size_t row_count = selection.rows.size();
  if (row_count == parent.sample.size()) return;
  sample_ = parent.sample.SelectSubset(selection);
  const size_t feature_count = parent.features.size();
  BinnedSample& subsample = subsample_.emplace(BinnedSample{
      sample_, parent.features, {feature_count, row_count}, {feature_count, row_count}});
  for (size_t f = 0; f < feature_count; ++f) {
    for (size_t i = 0; i < row_count; ++i) {
      subsample.bins[f][i] = parent.bins[f][selection.rows[i]];
      subsample.cells[f][i] = parent.cells[f][selection.rows[i]];
    }
  }
}

absl::StatusOr<BinnedSample> BinFeatures(const TrainingSet& sample, uint64_t seed,
                                         const Progress& progress) {
  const size_t count = sample.layout.features.size();
  BinnedSample binned{
      sample, std::vector<FeatureBins>(count), {count, sample.size()}, {count, sample.size()}};
  const RowSelection subsampled = SubsampleRows(sample.weights, kRowsForEdges, seed);
  RETURN_IF_ERROR(ParallelFor(count, [&](size_t f) {
    FeatureBins& feature = binned.features[f];
    if (const int number = sample.layout.features[f].numeric_index;
        number != FeatureLayout::kNone) {
      ComputeNumericBins(CountSelectedValues(sample.rows.numbers[number], subsampled), feature);
    }
    const BinLookup lookup(sample.layout, f, feature.edges);
    BinIndex* const bins = binned.bins[f];
    for (size_t b = 0; b < sample.rows.block_count(); ++b) {
      const RowBlock block = sample.rows.block(b);
      lookup.FindBins(block, 0, {bins + b * kBlockRows, block.size()});
    }
    feature.fractions = ComputeBinFractions(bins, sample.weights, lookup.size());
    feature.cell_of = AssignCells(feature);
    std::transform(bins, bins + sample.size(), binned.cells[f],
                   [&](BinIndex bin) { return feature.cell_of[bin]; });
    return progress.MakeStep(f, count).ReportFraction(1);
  }));
  return binned;
}

}  // namespace minrisk::scorecard
