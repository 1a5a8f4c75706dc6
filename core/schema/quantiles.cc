#include "core/schema/quantiles.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/kernels/sort.h"

namespace minrisk {

std::pair<double, double> FindMinMax(std::span<const double> cells) {
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  for (const double cell : cells) {
    if (cell >= low && cell <= high) continue;  // Common case: no loop-carried dependency.
    low = std::min(low, cell);
    high = std::max(high, cell);
  }
  if (low > high) low = high = std::numeric_limits<double>::quiet_NaN();
  return {low, high};
}

std::vector<WeightedValue> SumWeightsByValue(const double* cells, std::span<const double> weights) {
  std::vector<SortEntry> entries;
  entries.reserve(weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!std::isnan(cells[i]))
      entries.push_back({EncodeSortKey(weights[i]), EncodeSortKey(cells[i])});
  }
  SortEntries(entries);
  std::vector<WeightedValue> values;
  values.reserve(entries.size());
  for (const auto [weight, key] : entries) {
    const double value = DecodeSortKey(key);
    if (values.empty() || values.back().value != value) values.push_back({value, 0});
    values.back().weight += DecodeSortKey(weight);
  }
  return values;
}

double SumValueWeights(std::span<const WeightedValue> values) {
  double total = 0;
  for (const WeightedValue& entry : values) total += entry.weight;
  return total;
}

double ComputeWeightedQuantile(std::span<const WeightedValue> values, double fraction) {
  const double target = fraction * SumValueWeights(values);
  double cumulative_weight = 0;
  for (const WeightedValue& entry : values) {
    cumulative_weight += entry.weight;
    if (cumulative_weight >= target) return entry.value;
  }
  return values.back().value;
}

std::vector<QuantileBin> ComputeQuantileBins(std::span<const WeightedValue> values, size_t count) {
  const double width = SumValueWeights(values) / static_cast<double>(count);
  double weight_below = 0;
  // A value belongs to the bin that contains the midpoint of its weight.
  const auto get_bin = [&](size_t i) {
    if (values.size() <= count) return i;
    return std::min(count - 1, static_cast<size_t>((weight_below + values[i].weight / 2) / width));
  };
  std::vector<QuantileBin> bins;
  bins.reserve(std::min(count, values.size()));
  for (size_t begin = 0, end = 0; begin < values.size(); begin = end) {
    const size_t bin = get_bin(begin);
    while (end < values.size() && get_bin(end) == bin) weight_below += values[end++].weight;
    const std::span<const WeightedValue> run = values.subspan(begin, end - begin);
    bins.push_back({run.front().value, ComputeWeightedQuantile(run, 0.5), run.back().value,
                    SumValueWeights(run)});
  }
  return bins;
}

size_t FindQuantileBin(std::span<const QuantileBin> bins, double value) {
  // A branchless binary search.
  size_t first = 0;
  for (size_t count = bins.size(); count > 1; count -= count / 2) {
    first += static_cast<size_t>(bins[first + count / 2 - 1].high < value) * (count / 2);
  }
  return first;
}

}  // namespace minrisk
