#include "core/models/gaussian/missing_patterns.h"

#include <cmath>
#include <numeric>

#include "core/kernels/elementwise.h"

namespace minrisk {

MissingPatterns::MissingPatterns(ColumnsView<const double> x) {
  for (uint32_t j = 0; j < x.count; ++j) {
    if (!AreAllValuesFinite({x[j], x.rows})) columns_.push_back(j);
  }
  if (columns_.empty()) return;

  missing_columns_.resize(columns_.size() * x.rows);
  std::vector<IncompleteRow> unsorted(x.rows);
  // A counting sort: offsets[n] is the index of the next row with n + 1 missing values.
  std::vector<size_t> offsets(columns_.size() + 1);
  uint32_t* end = missing_columns_.data();
  for (uint32_t i = 0; i < x.rows; ++i) {
    uint32_t* const begin = end;
    for (const uint32_t j : columns_) {
      *end = j;
      end += static_cast<size_t>(std::isnan(x[j][i]));
    }
    unsorted[i] = {i, {begin, end}};
    ++offsets[end - begin];
  }
  offsets[0] = 0;
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  rows_.resize(offsets.back());
  for (const IncompleteRow& row : unsorted) {
    if (!row.columns.empty()) rows_[offsets[row.columns.size() - 1]++] = row;
  }
}

}  // namespace minrisk
