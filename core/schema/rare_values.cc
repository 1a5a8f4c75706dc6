#include "core/schema/rare_values.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/base/status_macros.h"
#include "core/schema/cell.h"
#include "core/schema/words.h"

namespace minrisk {
namespace {

constexpr const char* kPooledLevelName = "(other)";

// If most rows have a rare level, the levels are probably people, and one with many rows is a
// frequent borrower. A level then also needs this fraction of the rows.
constexpr double kMinIdentifierLevelFraction = 0.05;

// If a smaller fraction of the rows was pooled, an unmatched value is as likely to be a caller's
// error as a rare level, so it is flagged.
constexpr double kMinUnflaggedPoolFraction = 0.01;

// A word in this many distinct texts is not one person's value, however often a text repeats.
constexpr size_t kMinTextsPerWord = 5;

}  // namespace

absl::StatusOr<bool> IsFrequencyTable(const Frame& table, const RowSelection& selection,
                                      std::span<const std::string> column_names) {
  if (std::ranges::all_of(selection.weights, [](double weight) { return weight <= 1; })) {
    return false;
  }
  const size_t max_cell_count = selection.rows.size() * 4 / 3;
  size_t cell_count = 1;
  std::vector<size_t> cell_indices(selection.rows.size());  // Per row, in mixed radix.
  for (const std::string& name : column_names) {
    ASSIGN_OR_RETURN(const FrameColumn* column, table.GetColumn(name));
    absl::flat_hash_map<uint64_t, size_t> value_indices;
    for (auto [row, cell_index] : std::views::zip(selection.rows, cell_indices)) {
      const auto value = column->is_text() ? static_cast<uint64_t>(column->codes[row])
                                           : std::bit_cast<uint64_t>(column->numbers[row] + 0.0);
      cell_index +=
          cell_count * value_indices.try_emplace(value, value_indices.size()).first->second;
      if (cell_count * value_indices.size() > max_cell_count) return false;
    }
    cell_count *= value_indices.size();
  }
  std::ranges::sort(cell_indices);
  return std::ranges::adjacent_find(cell_indices) == cell_indices.end();
}

std::vector<bool> FindRareLevels(std::span<const double> row_counts) {
  std::vector<bool> is_rare(row_counts.size());
  if (row_counts.size() <= kMaxLowCardinality) return is_rare;
  double total_row_count = 0;
  double rare_row_count = 0;
  for (const double row_count : row_counts) {
    total_row_count += row_count;
    if (row_count < kMinRowsPerValue) rare_row_count += row_count;
  }
  const double min_fraction =
      2 * rare_row_count > total_row_count ? kMinIdentifierLevelFraction : 0;
  const double min_row_count = std::max(kMinRowsPerValue, min_fraction * total_row_count);
  for (size_t level = 0; level < row_counts.size(); ++level) {
    is_rare[level] = row_counts[level] < min_row_count;
  }
  return is_rare;
}

size_t PoolRareLevels(std::span<const double> row_counts, v1::CategoryFeature& category,
                      std::span<double> level_indices) {
  const std::vector<bool> is_rare = FindRareLevels(row_counts);
  if (!std::ranges::contains(is_rare, true)) return 0;
  constexpr int kPooled = -1;
  v1::CategoryFeature pooled;
  std::vector<int> new_indices(row_counts.size(), kPooled);
  double pooled_row_count = 0;
  for (int level = 0; level < category.levels_size(); ++level) {
    // A level that already has the pool's name joins it, since names must be unique.
    if (is_rare[level] || FoldCase(category.levels(level)) == kPooledLevelName) {
      pooled_row_count += row_counts[level];
    } else {
      new_indices[level] = pooled.levels_size();
      pooled.add_levels(category.levels(level));
    }
  }
  const int common_level_count = pooled.levels_size();
  std::ranges::replace(new_indices, kPooled, common_level_count);
  for (double& index : level_indices) {
    if (!std::isnan(index)) index = new_indices[static_cast<size_t>(index)];
  }
  pooled.add_levels(kPooledLevelName);
  pooled.set_pooled_level(kPooledLevelName);
  pooled.set_flag_pooled_level(pooled_row_count <
                               kMinUnflaggedPoolFraction *
                                   std::accumulate(row_counts.begin(), row_counts.end(), 0.0));
  category = std::move(pooled);
  return row_counts.size() - common_level_count;
}

std::vector<std::string> FindCommonWords(std::span<const std::string> texts,
                                         std::span<const double> row_counts) {
  struct WordCounts {
    double row_count = 0;
    size_t text_count = 0;
  };
  absl::flat_hash_map<std::string, WordCounts> counts_by_word;
  for (size_t i = 0; i < texts.size(); ++i) {
    std::vector<std::string> words = SplitWords(texts[i]);
    std::ranges::sort(words);
    words.erase(std::ranges::unique(words).begin(), words.end());
    for (std::string& word : words) {
      WordCounts& counts = counts_by_word[std::move(word)];
      counts.row_count += row_counts[i];
      ++counts.text_count;
    }
  }
  std::vector<std::string> common_words;
  for (const auto& [word, counts] : counts_by_word) {
    if (texts.size() <= kMaxLowCardinality || counts.row_count >= kMinRowsPerValue ||
        counts.text_count >= kMinTextsPerWord) {
      common_words.push_back(word);
    }
  }
  std::ranges::sort(common_words);
  return common_words;
}

}  // namespace minrisk
