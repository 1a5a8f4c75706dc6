#include "core/schema/levels.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <tuple>

#include "absl/strings/ascii.h"
#include "core/schema/cell.h"

namespace minrisk {
namespace {

std::optional<double> ParseFiniteNumber(absl::string_view text) {
  const std::optional<double> number = ParseNumber(text);
  if (!number || !std::isfinite(*number)) return std::nullopt;
  return *number + 0.0;  // Turns -0 into 0.
}

template <typename Key>
void InsertLevel(absl::flat_hash_map<Key, int32_t>& index, const Key& key, int32_t level) {
  const auto [entry, added] = index.try_emplace(key, level);
  if (!added) entry->second = LevelIndex::kAmbiguous;
}

// Returns a key that is equal for the raw values of one level, and empty for a missing value.
std::string MakeMergeKey(const std::string& raw_value, MergeMode merge) {
  std::string folded = FoldCase(raw_value);
  if (merge == MergeMode::kNone) return folded.empty() ? "" : raw_value;
  if (IsMissingMarker(folded)) return "";
  const std::optional<double> number = ParseFiniteNumber(folded);
  return merge == MergeMode::kNumeric && number ? FormatNumber(*number) : folded;
}

}  // namespace

LevelIndex::LevelIndex(std::span<const std::string> levels, int32_t default_level)
    : default_level_(default_level) {
  for (int32_t level = 0; const std::string& name : levels) {
    InsertLevel(exact_, name, level);
    InsertLevel(folded_, FoldCase(name), level);
    if (const std::optional<double> number = ParseFiniteNumber(name))
      InsertLevel(numeric_, *number, level);
    ++level;
  }
  if (default_level == kUnseen) return;
  // A rare variant of two levels was pooled in training, so it is not an error.
  std::ranges::replace(std::views::values(folded_), kAmbiguous, default_level);
  std::ranges::replace(std::views::values(numeric_), kAmbiguous, default_level);
}

int32_t LevelIndex::MatchLevel(absl::string_view text) const {
  if (const auto found = exact_.find(text); found != exact_.end()) return found->second;
  const std::string folded = FoldCase(text);
  if (const auto found = folded_.find(folded); found != folded_.end()) return found->second;
  const std::optional<double> number = ParseNumber(folded);
  return number ? MatchLevel(*number) : default_level_;
}

int32_t LevelIndex::MatchLevel(double number) const {
  if (std::isnan(number)) return kMissing;
  const auto found = numeric_.find(number + 0.0);
  return found == numeric_.end() ? default_level_ : found->second;
}

std::optional<size_t> MatchClass(absl::string_view label, std::span<const std::string> classes) {
  const std::string folded = FoldCase(label);
  std::vector<size_t> matches;
  for (size_t c = 0; c < classes.size(); ++c) {
    if (classes[c] == label) return c;
    if (FoldCase(classes[c]) == folded) matches.push_back(c);
  }
  return matches.size() == 1 ? std::optional(matches[0]) : std::nullopt;
}

MergedLevels MergeLevels(std::span<const std::string> raw_values, MergeMode merge) {
  struct LevelGroup {
    std::string sort_key;  // Equal for all raw values of the level.
    std::string name;
    std::vector<size_t> raw_values;
  };
  std::vector<LevelGroup> levels;
  absl::flat_hash_map<std::string, size_t> by_key;
  for (size_t i = 0; i < raw_values.size(); ++i) {
    const std::string key = MakeMergeKey(raw_values[i], merge);
    if (key.empty()) continue;
    const std::string name(merge == MergeMode::kNone ? raw_values[i]
                                                     : absl::StripAsciiWhitespace(raw_values[i]));
    const auto [entry, added] = by_key.try_emplace(key, levels.size());
    if (added) levels.push_back({merge == MergeMode::kNone ? FoldCase(key) : key, name, {}});
    LevelGroup& level = levels[entry->second];
    level.name = std::min(level.name, name);
    level.raw_values.push_back(i);
  }
  std::ranges::sort(levels, {},
                    [](const LevelGroup& level) { return std::tie(level.sort_key, level.name); });

  MergedLevels result;
  result.level_indices.assign(raw_values.size(), LevelIndex::kMissing);
  for (LevelGroup& level : levels) {
    for (const size_t i : level.raw_values) {
      result.level_indices[i] = static_cast<int32_t>(result.levels.size());
    }
    result.levels.push_back(std::move(level.name));
  }
  return result;
}

}  // namespace minrisk
