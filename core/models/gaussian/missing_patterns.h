#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/columns.h"
#include "core/kernels/missing_values.h"

namespace minrisk {

// The positions of the missing numeric values in a block of rows.
class MissingPatterns {
 public:
  MissingPatterns() = default;
  explicit MissingPatterns(ColumnsView<const double> x);
  MissingPatterns(MissingPatterns&&) =
      default;  // Not copyable: rows_ points into missing_columns_.

  bool empty() const { return rows_.empty(); }

  // The columns with a missing value.
  std::span<const uint32_t> columns() const { return columns_; }

  // The incomplete rows, in ascending order of missing value count.
  std::span<const IncompleteRow> rows() const { return rows_; }

 private:
  std::vector<uint32_t> columns_;
  std::vector<uint32_t> missing_columns_;  // Each row's missing columns, concatenated.
  std::vector<IncompleteRow> rows_;
};

}  // namespace minrisk
