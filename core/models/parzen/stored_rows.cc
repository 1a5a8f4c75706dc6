#include "core/models/parzen/stored_rows.h"

#include <algorithm>
#include <cmath>

#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/schema/number_map.h"

namespace minrisk {

absl::Status CheckStorable(const EncodedRows& rows) {
  constexpr size_t kMaxCells = 100'000'000;
  const size_t cells = rows.size() * (rows.numbers.count() + rows.categories.count() + 1);
  if (cells <= kMaxCells) return absl::OkStatus();
  return InvalidArgumentError("this family stores its training rows, here ", cells,
                              " cells, and the limit is ", kMaxCells,
                              ". Train on a sample, or choose another family.");
}

v1::StoredRows SerializeRows(const WeightedRows& rows) {
  v1::StoredRows serialized;
  serialized.mutable_weights()->Add(rows.weights.begin(), rows.weights.end());
  const auto& [numbers, categories, texts] = rows.rows;
  for (size_t j = 0; j < numbers.count(); ++j) {
    serialized.add_numbers()->mutable_values()->Add(numbers[j], numbers[j] + rows.size());
  }
  for (size_t j = 0; j < categories.count(); ++j) {
    serialized.add_categories()->mutable_codes()->Add(categories[j], categories[j] + rows.size());
  }
  return serialized;
}

absl::StatusOr<WeightedRows> LoadRows(const v1::StoredRows& serialized,
                                      const FeatureLayout& layout) {
  const std::span<const double> weights = AsSpan(serialized.weights());
  if (weights.empty()) return InvalidArgumentError("weights is empty. Provide at least one row.");
  RETURN_IF_ERROR(CheckPositive("weights", weights, weights.size()));
  if (std::ranges::max(weights) > kMaxNumberMagnitude)
    return InvalidArgumentError("weights must be below 1e100.");
  RETURN_IF_ERROR(CheckCount("numbers", serialized.numbers().size(), layout.numeric_count));
  RETURN_IF_ERROR(
      CheckCount("categories", serialized.categories().size(), layout.level_counts.size()));
  for (int j = 0; j < serialized.numbers_size(); ++j) {
    const std::span<const double> cells = AsSpan(serialized.numbers(j).values());
    const std::string field = absl::StrCat("numbers[", j, "]");
    RETURN_IF_ERROR(CheckCount(field, cells.size(), weights.size()));
    if (std::ranges::any_of(cells, [](double x) { return std::abs(x) > kMaxNumberMagnitude; })) {
      return InvalidArgumentError(field, " must hold numbers within 1e100 of 0, or NaN.");
    }
  }
  for (int j = 0; j < serialized.categories_size(); ++j) {
    const std::span<const int32_t> cells = AsSpan(serialized.categories(j).codes());
    const std::string field = absl::StrCat("categories[", j, "]");
    RETURN_IF_ERROR(CheckCount(field, cells.size(), weights.size()));
    const auto [min_code, max_code] = std::ranges::minmax(cells);
    if (min_code < kUnknownLevel || max_code >= layout.level_counts[j]) {
      return InvalidArgumentError(field, " must hold codes from -1 to ", layout.level_counts[j] - 1,
                                  ".");
    }
  }

  WeightedRows rows{EncodedRows(layout, weights.size()), {weights.begin(), weights.end()}};
  for (int j = 0; j < serialized.numbers_size(); ++j) {
    std::ranges::copy(AsSpan(serialized.numbers(j).values()), rows.rows.numbers[j]);
  }
  for (int j = 0; j < serialized.categories_size(); ++j) {
    std::ranges::copy(AsSpan(serialized.categories(j).codes()), rows.rows.categories[j]);
  }
  return rows;
}

}  // namespace minrisk
