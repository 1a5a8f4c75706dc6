#include "core/schema/training_set.h"

#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/kernels/moments.h"

namespace minrisk {
namespace {

constexpr double kHeavyWeight = 20;
constexpr double kHeavyWeightIfBinned = 5;
constexpr double kHeavyFraction = 0.002;
constexpr size_t kMaxBinnedCardinality = 12;

// Whether the rows fill at least half of a grid of the levels and a few values per numeric feature,
// so that most new rows will duplicate a training row.
bool IsBinnedTable(const TrainingSet& training_set, size_t groups) {
  size_t cells = 1;
  for (const FeatureLayout::Feature& feature : training_set.layout.features) {
    if (feature.text_index != FeatureLayout::kNone) return false;
    if (feature.numeric_index == FeatureLayout::kNone) {
      cells *= training_set.layout.level_counts[feature.categorical_index];
    } else {
      absl::flat_hash_set<double> values;
      for (const double value :
           std::span(training_set.rows.numbers[feature.numeric_index], training_set.size())) {
        if (!std::isnan(value)) values.insert(value);
        if (values.size() > kMaxBinnedCardinality) return false;
      }
      cells *= std::max<size_t>(values.size(), 1);
    }
    if (cells > 2 * groups) return false;
  }
  return true;
}

RowSelection SelectClass(const TrainingSet& training_set, size_t label) {
  RowSelection selection;
  for (size_t i = 0; i < training_set.size(); ++i) {
    if (std::cmp_equal(training_set.labels[i], label)) selection.AddRow(i, training_set.weights[i]);
  }
  return selection;
}

}  // namespace

std::vector<double> TrainingSet::SumClassWeights() const {
  return CountLevels(labels.data(), weights, static_cast<int>(class_count));
}

TrainingSet TrainingSet::SelectSubset(const RowSelection& selection) const {
  TrainingSet subset{{rows.GatherRows(selection.rows), selection.weights}, layout, class_count, {}};
  subset.labels.reserve(selection.rows.size());
  for (const size_t row : selection.rows) subset.labels.push_back(labels[row]);
  return subset;
}

WeightedRows TrainingSet::GatherClassRows(size_t label) const {
  RowSelection selection = SelectClass(*this, label);
  return {rows.GatherRows(selection.rows), std::move(selection.weights)};
}

RowSelection TrainingSet::SubsampleRows(size_t size, uint64_t seed) const {
  if (weights.size() <= size) return minrisk::SubsampleRows(weights, size, seed);
  std::vector<std::vector<double>> weights_by_class(class_count);
  for (size_t row = 0; row < weights.size(); ++row)
    weights_by_class[labels[row]].push_back(weights[row]);
  std::vector<RowSelection> drawn;
  for (const std::vector<double>& class_weights : weights_by_class) {
    // Half of `size` is divided evenly among the classes, and half by their row counts.
    const size_t class_size =
        (size / class_count + size * class_weights.size() / weights.size()) / 2;
    drawn.push_back(minrisk::SubsampleRows(class_weights, std::max<size_t>(class_size, 1), seed));
  }
  RowSelection selection;
  std::vector<size_t> seen(class_count);
  std::vector<size_t> taken(class_count);
  for (size_t row = 0; row < weights.size(); ++row) {
    const size_t c = labels[row];
    const size_t index_in_class = seen[c]++;
    if (taken[c] < drawn[c].rows.size() && drawn[c].rows[taken[c]] == index_in_class) {
      selection.AddRow(row, drawn[c].weights[taken[c]++]);
    }
  }
  return selection;
}

RowSelection SubsampleRows(std::span<const double> weights, size_t size, uint64_t seed) {
  RowSelection selection;
  if (weights.size() <= size) {
    for (size_t i = 0; i < weights.size(); ++i) selection.AddRow(i, weights[i]);
    return selection;
  }
  // Stratified sampling: one draw from each of `size` equal intervals of the total weight.
  const double stratum_weight =
      std::accumulate(weights.begin(), weights.end(), 0.0) / static_cast<double>(size);
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform;
  size_t row = 0;
  double cumulative_weight = weights[0];
  for (size_t draw = 0; draw < size; ++draw) {
    const double target = (static_cast<double>(draw) + uniform(random)) * stratum_weight;
    while (cumulative_weight < target && row + 1 < weights.size())
      cumulative_weight += weights[++row];
    if (selection.rows.empty() || selection.rows.back() != row) selection.AddRow(row, 0);
    selection.weights.back() += stratum_weight;
  }
  return selection;
}

std::vector<DuplicateGroup> FindDuplicateGroups(const TrainingSet& training_set) {
  std::vector<DuplicateGroup> groups;
  for (size_t row = 0; row < training_set.size(); ++row) {
    if (row == 0 || !training_set.rows.AreRowsEqual(row - 1, row)) groups.push_back({row, row});
    ++groups.back().end;
  }
  const bool is_binned = IsBinnedTable(training_set, groups.size());
  const double heavy = std::max(is_binned ? kHeavyWeightIfBinned : kHeavyWeight,
                                kHeavyFraction * training_set.total_weight());
  for (DuplicateGroup& group : groups) {
    const auto weights =
        std::span(training_set.weights).subspan(group.begin, group.end - group.begin);
    // Otherwise, a large weight in one class is more likely one applicant with a sampling weight.
    group.heavy = (is_binned || weights.size() > 1) &&
                  std::accumulate(weights.begin(), weights.end(), 0.0) >= heavy;
  }
  return groups;
}

Moments ComputeMoments(const double* cells, std::span<const double> weights) {
  Moments moments;
  // Summing offsets from a non-missing cell makes the variance of equal cells exactly 0.
  const double* const end = cells + weights.size();
  const double* const origin = std::find_if(cells, end, [](double x) { return !std::isnan(x); });
  if (origin == end) return moments;
  const ResidualSums offsets = SumResiduals(cells, weights, *origin);
  moments.weight = offsets.weight;
  moments.mean = *origin + offsets.residuals / offsets.weight;
  moments.variance = SumResiduals(cells, weights, moments.mean).squares / offsets.weight;
  return moments;
}

std::vector<double> CountLevels(const int32_t* cells, std::span<const double> weights, int levels) {
  std::vector<double> counts(levels);
  for (size_t i = 0; i < weights.size(); ++i) {
    if (cells[i] != kUnknownLevel) counts[cells[i]] += weights[i];
  }
  return counts;
}

}  // namespace minrisk
