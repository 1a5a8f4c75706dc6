#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/schema/rows.h"

namespace minrisk {

// A subset of rows, each with its new weight. `rows` is in ascending order.
struct RowSelection {
  std::vector<size_t> rows;
  std::vector<double> weights;

  void AddRow(size_t row, double weight) {
    rows.push_back(row);
    weights.push_back(weight);
  }
};

// Labeled training rows in canonical form: equal rows are merged, and all are sorted by their
// features, then by class. Results derived from this order and a seed therefore do not depend on
// the order of the input rows or columns.
struct TrainingSet : WeightedRows {
  FeatureLayout layout;
  size_t class_count = 0;
  std::vector<int32_t> labels;

  std::vector<double> SumClassWeights() const;
  TrainingSet SelectSubset(const RowSelection& selection) const;
  WeightedRows GatherClassRows(size_t label) const;

  // Selects about `size` representative rows, stratified by class, and preserves each class's total
  // weight. Selects all rows if there are at most `size`.
  RowSelection SubsampleRows(size_t size, uint64_t seed) const;
};

// Selects at most `size` rows, drawn in proportion to `weights` and reweighted to the same total.
RowSelection SubsampleRows(std::span<const double> weights, size_t size, uint64_t seed);

// A run of rows with equal features, which differ only in class.
struct DuplicateGroup {
  size_t begin = 0;
  size_t end = 0;
  // Whether the group has too much weight for the other rows to represent it, like a cell of a
  // binned table, or many applicants of several classes with identical features. Validation holds
  // out any other group as a unit, so that duplicates do not leak.
  bool heavy = false;
};

std::vector<DuplicateGroup> FindDuplicateGroups(const TrainingSet& training_set);

// The weighted mean and variance (divided by the weight) of a column's non-missing cells.
struct Moments {
  double weight = 0;
  double mean = 0;
  double variance = 0;
};

Moments ComputeMoments(const double* cells, std::span<const double> weights);

// Returns the total weight of each of the `levels` levels of a categorical column.
std::vector<double> CountLevels(const int32_t* cells, std::span<const double> weights, int levels);

}  // namespace minrisk
