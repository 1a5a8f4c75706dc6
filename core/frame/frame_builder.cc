#include "core/frame/frame_builder.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <utility>

#include "core/base/errors.h"
#include "core/base/text.h"

namespace minrisk {

int32_t FrameBuilder::ColumnBuffer::InternText(absl::string_view text) {
  if (const auto found = codes_by_text.find(text); found != codes_by_text.end()) {
    return found->second;
  }
  text_bytes += text.size();
  const auto code = static_cast<int32_t>(dictionary.size());
  codes_by_text.emplace(dictionary.emplace_back(texts.emplace_back(text)), code);
  return code;
}

void FrameBuilder::ColumnBuffer::AppendNumbers(std::span<const double> values) {
  if (!is_text) {
    numbers.append_range(values);
    return;
  }
  for (const double value : values) {
    codes.push_back(std::isnan(value) ? -1 : InternText(FormatNumber(value)));
  }
}

void FrameBuilder::ColumnBuffer::AppendCells(const FrameColumn& column) {
  if (!column.is_text()) {
    AppendNumbers(column.numbers);
    return;
  }
  is_text = true;
  AppendNumbers(std::exchange(numbers, {}));
  std::vector<int32_t> new_codes;
  for (const absl::string_view text : column.dictionary) new_codes.push_back(InternText(text));
  for (const int32_t code : column.codes) codes.push_back(code < 0 ? -1 : new_codes[code]);
}

void FrameBuilder::ColumnBuffer::PadWithMissingValues(size_t row_count) {
  if (is_text) {
    codes.resize(row_count, -1);
  } else {
    numbers.resize(row_count, std::numeric_limits<double>::quiet_NaN());
  }
}

absl::Status FrameBuilder::AppendRows(const Frame& chunk) {
  const std::vector<std::string> names = chunk.ListColumnNames();
  std::vector<std::string> differing_names;
  std::ranges::set_symmetric_difference(names, std::views::keys(columns_),
                                        std::back_inserter(differing_names));
  if (columns_.empty()) {
    row_offset_ = chunk.row_offset().value_or(0);
  } else if (!differing_names.empty()) {
    return InvalidArgumentError(
        "the chunk from row ", row_count_ + 1, " on differs from the first in the columns ",
        QuoteTexts(differing_names), ". Use the same columns in every chunk.");
  }
  AppendSparseRows(chunk, names);
  return absl::OkStatus();
}

void FrameBuilder::AppendSparseRows(const Frame& chunk, std::span<const std::string> column_names) {
  for (const std::string& name : column_names) {
    const FrameColumn* const column = chunk.FindColumn(name);
    if (column == nullptr) continue;
    std::shared_ptr<ColumnBuffer>& buffer = columns_[name];
    if (buffer == nullptr) buffer = std::make_shared<ColumnBuffer>();
    buffer->PadWithMissingValues(row_count_);
    buffer->AppendCells(*column);
  }
  row_count_ += chunk.row_count();
}

size_t FrameBuilder::EstimateBytes() const {
  size_t bytes = columns_.size() * row_count_ * sizeof(double);
  for (const auto& [name, buffer] : columns_) bytes += buffer->text_bytes;
  return bytes;
}

Frame FrameBuilder::BuildFrame() && {
  auto names = std::make_shared<std::deque<std::string>>();
  std::vector<FrameColumn> columns;
  for (auto& [name, buffer] : std::exchange(columns_, {})) {
    buffer->PadWithMissingValues(row_count_);
    buffer->codes_by_text = {};
    columns.push_back(
        {.name = names->emplace_back(name),
         .type = buffer->is_text ? FrameColumn::CellType::kText : FrameColumn::CellType::kNumber,
         .numbers = buffer->numbers,
         .codes = buffer->codes,
         .dictionary = buffer->dictionary,
         .storage = buffer});
  }
  return {std::move(columns), row_count_, row_offset_, std::move(names)};
}

}  // namespace minrisk
