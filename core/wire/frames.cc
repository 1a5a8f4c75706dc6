#include "core/wire/frames.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/base/errors.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"

namespace minrisk {
namespace {

absl::StatusOr<size_t> CountCells(const v1::Column& column, int64_t row_offset) {
  if (column.has_numbers()) return column.numbers().values().size();
  CellErrorCollector errors;
  if (!column.has_texts()) errors.AddError({}, column.name(), "it has neither numbers nor texts.");
  const std::span<const int32_t> codes = AsSpan(column.texts().codes());
  const int dictionary_size = column.texts().dictionary_size();
  const auto invalid_code = std::ranges::find_if(
      codes, [&](int32_t code) { return code < -1 || code >= dictionary_size; });
  if (invalid_code != codes.end()) {
    errors.AddError(row_offset + (invalid_code - codes.begin()) + 1, column.name(),
                    absl::StrCat("code ", *invalid_code, " is outside the dictionary of ",
                                 dictionary_size, " entries. Use -1 for a missing value."));
  }
  RETURN_IF_ERROR(errors.status());
  return codes.size();
}

FrameColumn MakeColumn(const v1::Column& column) {
  if (column.has_numbers()) return {.numbers = AsSpan(column.numbers().values())};
  const auto& texts = column.texts().dictionary();
  const auto dictionary =
      std::make_shared<std::vector<absl::string_view>>(texts.begin(), texts.end());
  return {.type = FrameColumn::CellType::kText,
          .codes = AsSpan(column.texts().codes()),
          .dictionary = *dictionary,
          .storage = dictionary};
}

// The buffer of a column with one row.
struct SingleCell {
  double number = std::numeric_limits<double>::quiet_NaN();
  absl::string_view text;
};

FrameColumn MakeColumn(const google::protobuf::Value& value, SingleCell& cell) {
  static constexpr int32_t kFirstCode = 0;
  if (value.has_number_value() || value.has_null_value()) {
    if (value.has_number_value()) cell.number = value.number_value();
    return {.numbers = {&cell.number, 1}};
  }
  if (value.has_string_value()) {
    cell.text = value.string_value();
  } else if (value.has_bool_value()) {
    cell.text = value.bool_value() ? "true" : "false";
  } else {
    return {.type = FrameColumn::CellType::kNested};
  }
  return {.type = FrameColumn::CellType::kText,
          .codes = {&kFirstCode, 1},
          .dictionary = {&cell.text, 1}};
}

}  // namespace

absl::StatusOr<size_t> CountRows(const v1::Table& table) {
  if (table.row_offset() < 0 || table.row_offset() > int64_t{1} << 60) {
    return InvalidArgumentError("row_offset is ", table.row_offset(),
                                ". Specify a row count, or omit it.");
  }
  absl::flat_hash_set<absl::string_view> names;
  std::optional<size_t> row_count;
  CellErrorCollector errors;
  for (const v1::Column& column : table.columns()) {
    ASSIGN_OR_RETURN(const size_t cell_count, CountCells(column, table.row_offset()));
    if (!names.insert(column.name()).second) {
      errors.AddError({}, column.name(), "two columns have this name. Rename or remove one.");
    }
    if (!row_count) row_count = cell_count;
    if (cell_count != *row_count) {
      errors.AddError(
          {}, column.name(),
          absl::StrCat("it has ", cell_count, " rows, but ", QuoteText(table.columns(0).name()),
                       " has ", *row_count, ". Provide one cell per row in every column."));
    }
  }
  RETURN_IF_ERROR(errors.status());
  return row_count.value_or(0);
}

absl::StatusOr<Frame> MakeFrame(const v1::Table& table) {
  ASSIGN_OR_RETURN(const size_t row_count, CountRows(table));
  std::vector<FrameColumn> columns;
  for (const v1::Column& column : table.columns()) {
    columns.emplace_back(MakeColumn(column)).name = column.name();
  }
  return Frame(std::move(columns), row_count, table.row_offset());
}

Frame MakeFrame(const google::protobuf::Struct& row) {
  const size_t column_count = row.fields().size();
  auto cells = std::make_shared<SingleCell[]>(column_count);  // NOLINT(*-avoid-c-arrays)
  std::vector<FrameColumn> columns;
  columns.reserve(column_count);
  for (SingleCell* cell = cells.get(); const auto& [name, value] : row.fields()) {
    columns.emplace_back(MakeColumn(value, *cell++)).name = name;
  }
  return {std::move(columns), 1, std::nullopt, std::move(cells)};
}

}  // namespace minrisk
