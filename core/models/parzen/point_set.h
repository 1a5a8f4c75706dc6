#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "core/kernels/pairwise.h"
#include "core/schema/rows.h"

namespace minrisk {

// Stored rows, laid out for the pairwise kernels. Numeric values are scaled, and centered so that
// large offsets lose no precision.
class PointSet {
 public:
  struct NumberColumn {
    double center = 0;
    double factor = 1;
    // The variance of the scaled values. A column with no values is assumed to be standardized.
    double variance = 1;
    bool has_missing = false;
  };

  PointSet() = default;

  // `factors` scale each numeric column.
  PointSet(const WeightedRows& rows, const FeatureLayout& layout, std::span<const double> factors);

  std::span<const NumberColumn> numbers() const { return numbers_; }

  // Per categorical column, each level's fraction of the non-missing values.
  std::span<const std::vector<double>> level_fractions() const { return level_fractions_; }

  // A column's scaled numbers, or NaN, for `count` points from `first` on.
  std::span<const double> numbers(size_t column, size_t first, size_t count) const {
    return {cells_[column] + first, count};
  }

  // A point's scaled number, or NaN.
  double number(size_t column, size_t point) const { return cells_[column][point]; }

  // A point's level, or NaN.
  double level(size_t column, size_t point) const {
    return cells_[numbers_.size() + column][point];
  }

  // Builds a query from the non-missing values of rows[row]. The costs against a point's missing
  // values are number_cost(column, scaled value) and level_cost(column, level).
  template <typename NumberCost, typename LevelCost>
  QueryRow MakeQuery(const RowBlock& rows, size_t row, const NumberCost& number_cost,
                     const LevelCost& level_cost) const {
    QueryRow query;
    query.numbers.reserve(numbers_.size());
    query.levels.reserve(level_fractions_.size());
    for (size_t j = 0; j < numbers_.size(); ++j) {
      const double value = (rows.numbers[j][row] - numbers_[j].center) * numbers_[j].factor;
      if (std::isnan(value)) continue;
      if (numbers_[j].has_missing) {
        query.incomplete_numbers.push_back({cells_[j], value, number_cost(j, value), j});
      } else {
        query.numbers.push_back({cells_[j], value, 0, j});
      }
    }
    for (size_t j = 0; j < level_fractions_.size(); ++j) {
      const int32_t observed = rows.categories[j][row];
      if (observed == kUnknownLevel) continue;
      query.levels.push_back(
          {cells_[numbers_.size() + j], static_cast<double>(observed), level_cost(j, observed)});
    }
    return query;
  }

 private:
  std::vector<NumberColumn> numbers_;
  std::vector<std::vector<double>> level_fractions_;
  Columns<double> cells_;  // The numbers, then the levels.
};

}  // namespace minrisk
