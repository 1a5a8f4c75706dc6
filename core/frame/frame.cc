#include "core/frame/frame.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"

namespace minrisk {
namespace {

// Replaces `cells`, which belong to `column`, with a copy of the elements at `row_indices`.
template <typename T>
void GatherCells(std::span<const size_t> row_indices, std::span<const T>& cells,
                 FrameColumn& column) {
  auto gathered = std::make_shared<std::vector<T>>(
      std::from_range, row_indices | std::views::transform([&](size_t row) { return cells[row]; }));
  cells = *gathered;
  column.storage = std::move(gathered);
}

}  // namespace

Frame::Frame(std::vector<FrameColumn> columns, size_t row_count, std::optional<int64_t> row_offset,
             std::shared_ptr<const void> storage)
    : columns_(std::move(columns)),
      row_count_(row_count),
      row_offset_(row_offset),
      storage_(std::move(storage)) {
  constexpr size_t kMaxUnindexedColumns = 64;
  if (columns_.size() <= kMaxUnindexedColumns) return;
  column_indices_.reserve(columns_.size());
  for (const auto [index, column] : std::views::enumerate(columns_)) {
    column_indices_[column.name] = index;
  }
}

const FrameColumn* Frame::FindColumn(absl::string_view name) const {
  if (column_indices_.empty()) {
    const auto found = std::ranges::find(columns_, name, &FrameColumn::name);
    return found == columns_.end() ? nullptr : &*found;
  }
  const auto found = column_indices_.find(name);
  return found == column_indices_.end() ? nullptr : &columns_[found->second];
}

void Frame::ReleaseColumn(absl::string_view name) {
  // Other threads may be reading the name.
  FrameColumn& column = columns_[FindColumn(name) - columns_.data()];
  column.numbers = {};
  column.codes = {};
  column.dictionary = {};
  column.storage = nullptr;
}

std::optional<int64_t> Frame::GetRowNumber(size_t index) const {
  const auto row = static_cast<int64_t>(source_rows_.empty() ? index : source_rows_[index]);
  return row_offset_.transform([&](int64_t offset) { return offset + row + 1; });
}

std::vector<std::string> Frame::ListColumnNames() const {
  std::vector<std::string> names;
  names.reserve(columns_.size());
  for (const FrameColumn& column : columns_) names.emplace_back(column.name);
  std::ranges::sort(names);
  return names;
}

absl::StatusOr<const FrameColumn*> Frame::GetColumn(absl::string_view name) const {
  if (const FrameColumn* column = FindColumn(name)) return column;
  const std::vector<std::string> names = ListColumnNames();
  const std::string hint = FormatSpellingHint(name, names);
  return InvalidArgumentError(
      "the table has no column ", QuoteText(name), ".",
      hint.empty() ? absl::StrCat(" Its columns are ", QuoteTexts(names), ".") : hint);
}

absl::StatusOr<Frame> Frame::SelectRows(std::span<const std::string> column_names,
                                        std::span<const size_t> row_indices) const {
  std::vector<FrameColumn> columns;
  absl::flat_hash_set<absl::string_view> seen_names;
  for (const std::string& name : column_names) {
    ASSIGN_OR_RETURN(const FrameColumn* source, GetColumn(name));
    if (!seen_names.insert(name).second) continue;
    FrameColumn& column = columns.emplace_back(*source);
    if (column.is_text()) GatherCells(row_indices, column.codes, column);
    if (column.type == FrameColumn::CellType::kNumber)
      GatherCells(row_indices, column.numbers, column);
  }
  Frame selected(std::move(columns), row_indices.size(), row_offset_);
  for (const size_t row : row_indices) {
    selected.source_rows_.push_back(source_rows_.empty() ? row : source_rows_[row]);
  }
  return selected;
}

}  // namespace minrisk
