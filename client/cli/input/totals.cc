#include "client/cli/input/totals.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/schema/cell.h"
#include "core/schema/locale_numbers.h"

namespace minrisk::cli {

bool LooksLikeTotals(const CellList& row, bool below_totals) {
  static constexpr std::array<absl::string_view, 10> kTotalLabels = {
      "total", "totals", "grand total", "subtotal", "sum",
      "summe", "gesamt", "totale",      "totaal",   "totaux"};
  size_t i = 0;
  while (i + 1 < row.size() && row[i].empty()) ++i;
  const absl::string_view first = absl::StripSuffix(row[i], ":");
  const auto is_first = [&](absl::string_view word) {
    return word.size() == first.size() && absl::EqualsIgnoreCase(word, first);
  };
  const bool mean = below_totals && (is_first("average") || is_first("mean"));
  if (!mean && std::ranges::none_of(kTotalLabels, is_first)) return false;
  while (++i < row.size()) {
    if (!IsMissingMarker(row[i]) && !IsLocaleNumber(row[i])) return false;
  }
  return true;
}

void ColumnSums::RunningSum::AddValue(double value) {
  if (std::isnan(value)) return;
  total += value;
  max_magnitude = std::max(max_magnitude, std::abs(value));
}

bool ColumnSums::DropTotals(v1::Table& chunk) {
  sums_.resize(chunk.columns_size());
  for (int j = 0; j < chunk.columns_size(); ++j) {
    const auto& values = chunk.columns(j).numbers().values();
    RunningSum sum = sums_[j];
    for (int i = 0; i + 1 < values.size(); ++i) sum.AddValue(values[i]);
    sums_[j] = sum;
  }
  const bool has_totals = EndsInTotals(chunk);
  for (size_t j = 0; v1::Column& column : *chunk.mutable_columns()) {
    if (!has_totals) {
      if (column.has_numbers()) sums_[j].AddValue(*column.numbers().values().rbegin());
    } else if (column.has_numbers()) {
      column.mutable_numbers()->mutable_values()->RemoveLast();
    } else {
      column.mutable_texts()->mutable_codes()->RemoveLast();
    }
    ++j;
  }
  return has_totals;
}

bool ColumnSums::EndsInTotals(const v1::Table& chunk) const {
  constexpr double kRelativeTolerance = 1e-3;
  int text_count = 0;
  int numeric_count = 0;
  int matching_sum_count = 0;
  bool spans_many_rows = false;
  for (size_t j = 0; const v1::Column& column : chunk.columns()) {
    const auto [total, max_magnitude] = sums_[j++];
    if (column.has_texts()) {
      text_count += *column.texts().codes().rbegin() < 0 ? 0 : 1;
      continue;
    }
    const double last = *column.numbers().values().rbegin();
    const double size = std::abs(total);
    if (!std::isnan(last)) ++numeric_count;
    if (size <= max_magnitude || !(std::abs(last - total) <= kRelativeTolerance * size)) continue;
    ++matching_sum_count;
    spans_many_rows = spans_many_rows || size >= 10 * max_magnitude;
  }
  // With few rows, the last can equal the sum by chance.
  return spans_many_rows && text_count <= 1 && 2 * matching_sum_count >= numeric_count;
}

}  // namespace minrisk::cli
