// Encoded rows: the input to every model's training and scoring.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/columns.h"
#include "core/schema/words.h"

namespace minrisk {

// The sentinels for missing cells, which models marginalize out.
inline constexpr double kUnknownNumber = std::numeric_limits<double>::quiet_NaN();
inline constexpr int32_t kUnknownLevel = -1;

// Which encoded columns each feature has. See v1::Density for the rule.
struct FeatureLayout {
  static constexpr int kNone = -1;

  // A categorical feature has a categorical column. A numeric one has a numeric column and, if
  // missing_is_evidence, a categorical column that is 0 where it is present and 1 where missing.
  struct Feature {
    std::string name;
    int numeric_index = kNone;
    int categorical_index = kNone;
    int text_index = kNone;
    // Whether the categorical column's last level represents a missing value.
    bool missing_is_evidence = false;
    // The level, if any, that raises FLAG_UNSEEN_CATEGORY.
    int flagged_level = kNone;
  };

  std::vector<Feature> features;
  size_t numeric_count = 0;
  // The number of levels of each categorical column.
  std::vector<int> level_counts;
  // The number of words of each text column.
  std::vector<int> vocabulary_sizes;

  std::vector<std::string> ListFeatureNames() const;
  const std::string& GetNumericColumnName(size_t column) const;
};

struct TextColumn {
  std::shared_ptr<const Corpus> corpus;
  // Per row, its text's index in the corpus, or kUnknownLevel.
  std::vector<int32_t> texts;
};

// A non-owning view of rows. Densities and scorers accept at most kBlockRows at a time.
struct RowBlock {
  ColumnsView<const double> numbers;
  ColumnsView<const int32_t> categories;
  // Whole columns, in which the block starts at row `first`.
  std::span<const TextColumn> texts;
  size_t first = 0;

  size_t size() const { return numbers.rows; }

  // Returns a copy of the block's rows of the text column `column`.
  TextColumn CopyTextColumn(size_t column) const;
};

struct EncodedRows {
  Columns<double> numbers;
  Columns<int32_t> categories;
  std::vector<TextColumn> texts;

  EncodedRows() = default;
  EncodedRows(const FeatureLayout& layout, size_t size)
      : numbers(layout.numeric_count, size),
        categories(layout.level_counts.size(), size),
        texts(layout.vocabulary_sizes.size()) {}

  // As the constructor, but the caller must write every numeric cell.
  static EncodedRows CreateUninitialized(const FeatureLayout& layout, size_t size) {
    EncodedRows rows;
    rows.numbers = Columns<double>::CreateUninitialized(layout.numeric_count, size);
    rows.categories = {layout.level_counts.size(), size};
    rows.texts.resize(layout.vocabulary_sizes.size());
    return rows;
  }

  size_t size() const { return numbers.rows(); }
  size_t block_count() const { return RoundUp(size(), kBlockRows) / kBlockRows; }

  // Returns up to kBlockRows rows, starting at row index * kBlockRows.
  RowBlock block(size_t index) const {
    const size_t first = index * kBlockRows;
    const size_t count = std::min(kBlockRows, size() - first);
    return {numbers.view(first, count), categories.view(first, count), texts, first};
  }

  // Returns a view of all rows, which may exceed kBlockRows.
  RowBlock all() const { return {numbers.view(0, size()), categories.view(0, size()), texts, 0}; }

  // Returns a copy of the rows at `indices`, in that order.
  EncodedRows GatherRows(std::span<const size_t> indices) const;

  // Sets `feature` to missing in every row.
  void MarkMissing(const FeatureLayout::Feature& feature);

  // Copies the cells of `feature` from `other`, which must have the same row count.
  void CopyFeature(const FeatureLayout::Feature& feature, const RowBlock& other);

  // Whether rows `a` and `b` have equal values and the same missing columns.
  bool AreRowsEqual(size_t a, size_t b) const;
};

// One row sampled from a density.
struct DrawnRow {
  std::vector<double> numbers;
  std::vector<int32_t> levels;
  std::vector<std::vector<int32_t>> texts;
};

// Rows with frequency weights: a weight of 2 counts a row twice. Weights are above 0.
struct WeightedRows {
  EncodedRows rows;
  std::vector<double> weights;

  size_t size() const { return weights.size(); }
  double total_weight() const;

  // The weight of a one-row pseudo-count in a prior: 1, unless the weights were scaled down.
  double GetUnitWeight() const {
    return std::min(1.0, total_weight() / static_cast<double>(size()));
  }
};

}  // namespace minrisk
