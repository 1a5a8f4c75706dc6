#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/schema/column_reader.h"
#include "core/schema/training_set.h"

namespace minrisk {

struct MergedRows {
  // One row for each set of equal rows, with their summed weight. They are sorted by each column in
  // turn, with missing values last, and then by label.
  std::vector<size_t> rows;
  std::vector<double> weights;
  // For each input row, the index of its merged row.
  std::vector<size_t> merged_indices;
};

// The merged rows' values and weights do not depend on the order of the input rows.
MergedRows SortAndMergeRows(std::span<const TypedColumn> columns, std::span<const int32_t> labels,
                            std::span<const double> weights);

}  // namespace minrisk
