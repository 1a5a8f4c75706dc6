// The table type that the whole core reads, in training and in serving. One row is a frame of one.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace minrisk {

// A column as the caller sent it. Its type specifies how the cells are stored, not what they mean.
struct FrameColumn {
  enum class CellType : uint8_t {
    kNumber,
    kText,
    kNested,  // A list or an object, which has no cells. Reading it is an error.
  };

  bool is_text() const { return type == CellType::kText; }

  absl::string_view name{};
  CellType type = CellType::kNumber;
  std::span<const double> numbers{};  // NaN where missing.
  std::span<const int32_t> codes{};   // Indices into `dictionary`, or -1 where missing.
  std::span<const absl::string_view> dictionary{};
  std::shared_ptr<const void> storage{};  // Owns the buffers that are not borrowed.
};

// Columns of equal length and distinct names. A copy shares the buffers. Const methods are
// thread-safe.
class Frame {
 public:
  Frame() = default;

  // Errors number the rows from row_offset + 1, and name no row if `row_offset` is absent. Names
  // and buffers must outlive the frame, unless `storage` or their column's storage owns them.
  Frame(std::vector<FrameColumn> columns, size_t row_count, std::optional<int64_t> row_offset,
        std::shared_ptr<const void> storage = nullptr);

  size_t row_count() const { return row_count_; }
  std::optional<int64_t> row_offset() const { return row_offset_; }
  std::span<const FrameColumn> columns() const { return columns_; }

  // Returns the 1-based number that error messages use for row `index`.
  std::optional<int64_t> GetRowNumber(size_t index) const;

  // Returns the names in sorted order.
  std::vector<std::string> ListColumnNames() const;

  // Returns null if there is no such column.
  const FrameColumn* FindColumn(absl::string_view name) const;

  // InvalidArgument, with the nearest name, if there is no such column.
  absl::StatusOr<const FrameColumn*> GetColumn(absl::string_view name) const;

  // A frame of the rows at `row_indices` in the named columns, whose errors keep this frame's row
  // numbers. It borrows the names and dictionaries. InvalidArgument as for GetColumn.
  absl::StatusOr<Frame> SelectRows(std::span<const std::string> column_names,
                                   std::span<const size_t> row_indices) const;

  // Drops this frame's reference to a column's cells, which must not be read again. Threads may
  // release different columns.
  void ReleaseColumn(absl::string_view name);

 private:
  std::vector<FrameColumn> columns_;
  // Empty if there are so few columns that a linear search is faster than building it.
  absl::flat_hash_map<absl::string_view, size_t> column_indices_;
  size_t row_count_ = 0;
  std::optional<int64_t> row_offset_;
  std::vector<size_t> source_rows_;  // After SelectRows, each row's index in the original frame.
  std::shared_ptr<const void> storage_;
};

}  // namespace minrisk
