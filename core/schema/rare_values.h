// A rare value of a high-cardinality column, such as an email address or a small employer, can
// identify a person. No model or evaluation may contain one. docs/models.md states the rule.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame/frame.h"
#include "core/schema/training_set.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

// A column with more distinct values than this has high cardinality.
inline constexpr size_t kMaxLowCardinality = 20;

// A value in fewer rows than this is rare. One person can account for ten rows or more.
inline constexpr double kMinRowsPerValue = 20;

// Whether the selected rows are distinct in `column_names`, which include the label, and fill at
// least three quarters of the grid of their values. A row is then a cell, and its weight counts
// people. In any other table, a row may be one person with a sampling weight.
absl::StatusOr<bool> IsFrequencyTable(const Frame& table, const RowSelection& selection,
                                      std::span<const std::string> column_names);

// For each level, whether it is rare. `row_counts` has the number of rows per level.
std::vector<bool> FindRareLevels(std::span<const double> row_counts);

// Replaces the rare levels of `category` with one pooled level, which comes last, and recodes
// `level_indices` (NaN where missing). Returns the number of levels that were pooled.
size_t PoolRareLevels(std::span<const double> row_counts, v1::CategoryFeature& category,
                      std::span<double> level_indices);

// The distinct words of `texts` that are not rare, sorted. `row_counts` has the number of rows per
// text.
std::vector<std::string> FindCommonWords(std::span<const std::string> texts,
                                         std::span<const double> row_counts);

}  // namespace minrisk
