#include "core/schema/type_inference.h"

#include <algorithm>
#include <string>

#include "core/schema/cell.h"
#include "core/schema/type_heuristics.h"

namespace minrisk {
namespace {

// In a column with many numbers, up to this many token kinds are placeholders, at any frequency.
constexpr size_t kMaxPlaceholderKinds = 3;

// Tokens are levels, not typos, if there are this many, and one per kMaxNumbersPerToken numbers.
constexpr size_t kMinLevelTokenCount = 5;
constexpr size_t kMaxNumbersPerToken = 50;

// Returns the suffix of `token`, such as "k" for "12k". Empty unless it is a number with a suffix.
absl::string_view FindUnitSuffix(absl::string_view token) {
  const std::string text(token);
  const size_t number_size = token.size() - FindCommonUnit({&text, 1}).size();
  return ParseNumber(token.substr(0, number_size)) ? token.substr(number_size) : "";
}

}  // namespace

void CellTypeCounts::AddNumber(double value, size_t cell_count) {
  number_count_ += cell_count;
  if (distinct_numbers_.size() <= kMaxNumberLevels) distinct_numbers_.insert(value);
}

void CellTypeCounts::AddToken(absl::string_view token, size_t cell_count) {
  token_count_ += cell_count;
  if (CountTokenKinds() > kMaxPlaceholderKinds || IsKnownToken(token)) return;
  const absl::string_view unit = FindUnitSuffix(token);
  if (unit.empty()) {
    plain_tokens_.insert(token);
    return;
  }
  units_.insert(unit);
  if (numbers_with_unit_.size() <= kMaxNumberLevels) numbers_with_unit_.insert(token);
}

ColumnType CellTypeCounts::InferColumnType() const {
  if (number_count_ == 0) return token_count_ == 0 ? ColumnType::kEmpty : ColumnType::kCategorical;
  const bool has_only_placeholders = CountTokenKinds() <= kMaxPlaceholderKinds;
  const bool has_many_values =
      std::max(distinct_numbers_.size(), numbers_with_unit_.size()) > kMaxNumberLevels;
  if (has_only_placeholders && has_many_values) return ColumnType::kNumeric;
  if (token_count_ >= number_count_) {
    return has_only_placeholders && number_count_ > kMaxNumberLevels ? ColumnType::kNumericLevels
                                                                     : ColumnType::kCategorical;
  }
  const bool has_common_tokens =
      token_count_ >= kMinLevelTokenCount && token_count_ * kMaxNumbersPerToken >= number_count_;
  return has_common_tokens && distinct_numbers_.size() <= kMaxNumberLevels
             ? ColumnType::kNumericLevels
             : ColumnType::kNumeric;
}

}  // namespace minrisk
