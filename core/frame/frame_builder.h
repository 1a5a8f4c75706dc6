#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "core/frame/frame.h"

namespace minrisk {

// Concatenates frames into one that owns its buffers. A column is numeric until a chunk has text in
// it; its numbers then become text too.
class FrameBuilder {
 public:
  // InvalidArgument, with the builder unchanged, if the column names differ from the first chunk's.
  absl::Status AppendRows(const Frame& chunk);

  // Appends the columns of `chunk` that are among `column_names`. A column that other chunks have
  // and this one lacks gets missing values, and the reverse.
  void AppendSparseRows(const Frame& chunk, std::span<const std::string> column_names);

  size_t row_count() const { return row_count_; }

  // The approximate size of the cells and dictionaries so far.
  size_t EstimateBytes() const;

  Frame BuildFrame() &&;

 private:
  struct ColumnBuffer {
    void AppendCells(const FrameColumn& column);
    void AppendNumbers(std::span<const double> values);
    void PadWithMissingValues(size_t row_count);
    int32_t InternText(absl::string_view text);

    bool is_text = false;
    std::vector<double> numbers;
    std::vector<int32_t> codes;
    std::deque<std::string> texts;  // Its elements never move, so the views below stay valid.
    std::vector<absl::string_view> dictionary;
    absl::flat_hash_map<absl::string_view, int32_t> codes_by_text;
    size_t text_bytes = 0;
  };

  std::map<std::string, std::shared_ptr<ColumnBuffer>> columns_;
  size_t row_count_ = 0;
  int64_t row_offset_ = 0;
};

}  // namespace minrisk
