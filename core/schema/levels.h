#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace minrisk {

// Matches values to a category's levels: exactly, else trimmed and case-folded, else as a number.
class LevelIndex {
 public:
  // Sentinels that MatchLevel returns instead of a level's index.
  static constexpr int32_t kUnseen = -1;
  static constexpr int32_t kMissing = -2;
  static constexpr int32_t kAmbiguous = -3;

  // A value that matches none of `levels` gets `default_level`.
  explicit LevelIndex(std::span<const std::string> levels, int32_t default_level = kUnseen);

  int32_t MatchLevel(absl::string_view text) const;
  int32_t MatchLevel(double number) const;

 private:
  absl::flat_hash_map<std::string, int32_t> exact_;
  absl::flat_hash_map<std::string, int32_t> folded_;
  absl::flat_hash_map<double, int32_t> numeric_;
  int32_t default_level_;
};

// Returns the index of the class that matches `label` exactly, else trimmed and case-folded, but
// never as a number. Returns nullopt if there is no match, or more than one.
std::optional<size_t> MatchClass(absl::string_view label, std::span<const std::string> classes);

// Which raw values are merged into one level in training.
enum class MergeMode : uint8_t {
  kNone,     // Each is a separate level, and only a blank is missing.
  kFolded,   // Values that are equal when trimmed and case-folded.
  kNumeric,  // Also values that are equal as numbers.
};

struct MergedLevels {
  // The levels, sorted case-insensitively. Each is the minimum of its trimmed raw values.
  std::vector<std::string> levels;
  // Per raw value, its level's index or LevelIndex::kMissing.
  std::vector<int32_t> level_indices;
};

// The result does not depend on the order of `raw_values`, which must be distinct.
MergedLevels MergeLevels(std::span<const std::string> raw_values, MergeMode merge);

}  // namespace minrisk
