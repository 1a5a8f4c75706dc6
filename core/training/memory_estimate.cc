#include "core/training/memory_estimate.h"

#include <algorithm>
#include <string>

namespace minrisk {

int64_t EstimateTrainingBytes(const Frame& chunk, int64_t preceding_row_count, int64_t copy_count) {
  constexpr int64_t kBytesPerCell = 14;
  constexpr int64_t kBytesPerRow = 64;
  constexpr int64_t kTextCopyCount = 3;
  // The scorecard searches, and grows each tree, on at most this many rows.
  constexpr int64_t kMaxBoostedRows = 1'000'000;
  constexpr int64_t kBytesPerBoostedRow = 400;
  constexpr int64_t kBytesPerBoostedCell = 24;
  // Other families are cross-validated in five concurrent folds, each with its own copy.
  constexpr int64_t kBytesPerValidatedCell = 72;

  const auto row_count = static_cast<int64_t>(chunk.row_count());
  const int64_t column_count = std::ssize(chunk.columns());
  int64_t frame_bytes = row_count * (kBytesPerRow + kBytesPerCell * column_count);
  for (const FrameColumn& column : chunk.columns()) {
    for (const absl::string_view text : column.dictionary) {
      frame_bytes += kTextCopyCount * static_cast<int64_t>(sizeof(std::string) + text.size());
    }
  }
  const auto count_rows_below = [&](int64_t limit) {
    return std::clamp<int64_t>(limit - preceding_row_count, 0, row_count);
  };
  return copy_count * frame_bytes +
         count_rows_below(kMaxBoostedRows) *
             (kBytesPerBoostedRow + kBytesPerBoostedCell * column_count) +
         count_rows_below(kMaxValidationRows) * kBytesPerValidatedCell * column_count;
}

}  // namespace minrisk
