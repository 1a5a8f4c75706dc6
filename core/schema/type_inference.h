// Infers whether a text column is numeric. The CLI applies this rule to a file's cells, and
// training to an uploaded column.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"

namespace minrisk {

// A column of numbers and common tokens, such as 0, 1, 2 and "3+", is categorical if it has at most
// this many distinct numbers.
inline constexpr size_t kMaxNumberLevels = 20;

enum class ColumnType : uint8_t {
  kEmpty,
  kNumeric,        // A non-numeric token in it is an error.
  kNumericLevels,  // Categorical, with levels that are mostly numbers.
  kCategorical,
};

// Counts a column's non-missing cells by kind. Borrows the tokens.
class CellTypeCounts {
 public:
  void AddNumber(double value, size_t cell_count = 1);
  void AddToken(absl::string_view token, size_t cell_count = 1);

  // True only for a token that has been added, so that a caller can skip parsing it again.
  bool IsKnownToken(absl::string_view text) const { return plain_tokens_.contains(text); }

  ColumnType InferColumnType() const;

 private:
  // "12k" and "15k" are of the one kind "k".
  size_t CountTokenKinds() const { return units_.size() + plain_tokens_.size(); }

  size_t number_count_ = 0;
  size_t token_count_ = 0;
  // Each set stops growing one past the threshold that it is compared with.
  absl::flat_hash_set<double> distinct_numbers_;
  absl::flat_hash_set<absl::string_view> numbers_with_unit_;
  absl::flat_hash_set<absl::string_view> units_;
  absl::flat_hash_set<absl::string_view> plain_tokens_;
};

}  // namespace minrisk
