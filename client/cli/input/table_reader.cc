#include "client/cli/input/table_reader.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/cli/base/text.h"
#include "core/base/errors.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/schema/cell.h"
#include "core/schema/type_inference.h"
#include "fast_float/fast_float.h"

namespace minrisk::cli {
namespace {

using ColumnKind = ColumnPlan::ColumnKind;

constexpr int64_t kMaxChunkRows = 8192;
constexpr size_t kMaxChunkBytes = 4 << 20;

bool IsDigits(absl::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

// Returns true if conversion to double would lose a leading zero or digits beyond the 15th.
bool LooksLikeIdentifier(absl::string_view text) {
  return (text.size() > 15 || (text.size() > 1 && text.front() == '0')) && IsDigits(text);
}

struct ColumnStatistics {
  CellTypeCounts types;
  int64_t point_count = 0;  // Numbers that parse only with a decimal point.
  int64_t comma_count = 0;  // Numbers that parse only with a decimal comma.
  std::optional<size_t> first_ambiguous;
};

ColumnStatistics CollectStatistics(const CellList& cells) {
  ColumnStatistics statistics;
  for (size_t i = 0; i < cells.size(); ++i) {
    const absl::string_view cell = cells[i];
    if (IsDigits(cell)) {
      statistics.types.AddNumber(ParseNumber(cell).value_or(0));
    } else if (statistics.types.IsKnownToken(cell)) {
      statistics.types.AddToken(cell);
    } else if (!IsMissingMarker(cell)) {
      const std::optional<double> by_point = ParseLocaleNumber(cell, DecimalMark::kPoint);
      const std::optional<double> by_comma = ParseLocaleNumber(cell, DecimalMark::kComma);
      if (const std::optional<double> value = by_point ? by_point : by_comma) {
        statistics.types.AddNumber(*value);
      } else {
        statistics.types.AddToken(cell);
      }
      if (by_point.has_value() != by_comma.has_value()) {
        ++(by_point ? statistics.point_count : statistics.comma_count);
      } else if (by_point != by_comma && !statistics.first_ambiguous) {
        statistics.first_ambiguous = i;
      }
    }
  }
  return statistics;
}

// Trims no-break spaces from `cell`, or returns the equal numeric level of `plan` if one exists.
std::string NormalizeLevel(absl::string_view cell, const ColumnPlan& plan,
                           std::optional<DecimalMark> decimal_mark) {
  // ASCII spaces remain only in quoted cells.
  std::string text(std::ranges::all_of(cell, absl::ascii_isascii) ? cell : TrimWhitespace(cell));
  if (plan.numeric_levels.empty() || plan.numeric_levels.contains(text)) return text;
  for (const DecimalMark mark : {DecimalMark::kPoint, DecimalMark::kComma}) {
    const std::optional<double> value = ParseLocaleNumber(cell, decimal_mark.value_or(mark));
    if (value && plan.numeric_levels.contains(FormatNumber(*value))) return FormatNumber(*value);
  }
  return text;
}

}  // namespace

absl::StatusOr<std::unique_ptr<CsvReader>> OpenCsv(const InputFile& file,
                                                   std::span<const std::string> expected) {
  ASSIGN_OR_RETURN(auto input, OpenInput(file.path));
  return CsvReader::OpenStream(std::move(input), file.path == "-" ? "stdin" : file.path,
                               file.format, expected);
}

absl::StatusOr<std::unique_ptr<CsvReader>> OpenColumns(const InputFile& file,
                                                       std::span<ColumnPlan> plans,
                                                       size_t distinct_count) {
  std::vector<std::string> names(plans.size());
  std::ranges::transform(plans, names.begin(), &ColumnPlan::name);
  ASSIGN_OR_RETURN(auto csv, OpenCsv(file, names));
  std::set<size_t> used_indexes;
  for (size_t i = 0; ColumnPlan& plan : plans) {
    ASSIGN_OR_RETURN(plan.index, csv->FindColumn(plan.name));
    if (i++ < distinct_count && !used_indexes.insert(plan.index).second) {
      return InvalidArgumentError(
          csv->name(), ": the column ", QuoteText(csv->header()[plan.index]),
          " matches two features that differ only in letter case. Use a separate column for each.");
    }
  }
  return csv;
}

ColumnPlan PlanFeature(const v1::Model& model, const v1::Feature& feature) {
  ColumnPlan plan{.name = feature.name(),
                  .kind = feature.has_number() ? ColumnKind::kNumeric : ColumnKind::kText};
  for (const std::string& level : feature.category().levels()) {
    if (IsLocaleNumber(level)) plan.numeric_levels.insert(level);
  }
  plan.scale = GetFeatureScale(model, feature);
  return plan;
}

TableReader::TableReader(std::unique_ptr<CsvReader> csv, std::span<const ColumnPlan> plans,
                         std::optional<DecimalMark> decimal_mark)
    : csv_(std::move(csv)), line_of_row_{{0, csv_->line()}} {
  for (const ColumnPlan& plan : plans) {
    ColumnState& column = columns_.emplace_back();
    column.plan = plan;
    column.mark = decimal_mark;
  }
}

absl::StatusOr<std::optional<v1::Table>> TableReader::ReadChunk() {
  ASSIGN_OR_RETURN(const int64_t rows, ReadCells());
  if (rows == 0) {
    WarnAboutNumberFormats();
    return std::nullopt;
  }
  RETURN_IF_ERROR(ResolveDecimalMarks());
  v1::Table table;
  table.set_row_offset(row_offset_);
  for (ColumnState& column : columns_) {
    RETURN_IF_ERROR(ResolveUnit(column));
    RETURN_IF_ERROR(CheckPercentages(column));
    RETURN_IF_ERROR(EncodeColumn(column, *table.add_columns()));
    RETURN_IF_ERROR(CheckScale(column, *table.columns().rbegin()));
  }
  const bool has_totals = sums_.DropTotals(table);
  row_offset_ += rows;
  if (!has_totals) return table;
  PrintDiagnostic(csv_->FormatLocation(GetLineNumber(row_offset_--)) +
                  ": skipped this row of totals.");
  line_of_row_[row_offset_ + 1] = csv_->line() + 1;
  if (rows == 1) return ReadChunk();
  return table;
}

absl::StatusOr<int64_t> TableReader::ReadCells() {
  const size_t width = csv_->header().size();
  chunk_.ClearCells();
  std::vector<ColumnState*> plain;
  for (ColumnState& column : columns_) {
    column.plain_numbers.Clear();
    if (column.numeric && column.unit != kPercent) plain.push_back(&column);
  }
  int rows = 0;
  while (rows < kMaxChunkRows && chunk_.memory_bytes() < kMaxChunkBytes) {
    const int64_t previous_line = csv_->line();
    ASSIGN_OR_RETURN(const CellList* row, csv_->ReadRow());
    if (row == nullptr) break;
    ++rows;
    if (csv_->line() != previous_line + 1) line_of_row_[row_offset_ + rows] = csv_->line();
    chunk_.AppendCells(*row, width);
    std::erase_if(plain, [&](ColumnState* column) {
      return !TryParsePlainNumber((*row)[column->plan.index], *column);
    });
  }
  for (ColumnState& column : columns_) {
    column.cells.ClearCells();
    if (column.plain_numbers.values_size() == rows) continue;
    for (size_t cell = column.plan.index; cell < chunk_.size(); cell += width) {
      column.cells.AppendCells(column.plan.kind == ColumnKind::kNameOnly ? "" : chunk_[cell]);
    }
  }
  return rows;
}

// Fast path for a numeric column. Returns false if `cell` needs the general parser.
bool TableReader::TryParsePlainNumber(absl::string_view cell, ColumnState& column) {
  double value = 0;
  const auto [stop, error] = fast_float::from_chars(cell.begin(), cell.end(), value);
  if (error != std::errc() || stop != cell.end() || !std::isfinite(value)) {
    if (!IsMissingMarker(cell)) return false;
    value = std::numeric_limits<double>::quiet_NaN();
  }
  if ((column.mark != DecimalMark::kPoint && absl::StrContains(cell, '.')) ||
      (column.plan.kind == ColumnKind::kInferred && LooksLikeIdentifier(cell))) {
    return false;
  }
  column.plain_numbers.add_values(value);
  return true;
}

// Infers whether `column` is numeric, and its decimal mark.
void TableReader::InferColumnType(ColumnState& column) {
  column.ambiguous_index.reset();
  if (column.plan.kind == ColumnKind::kText || column.plan.kind == ColumnKind::kNameOnly) return;
  if (column.numeric && column.mark) return;
  const auto [types, point_count, comma_count, first_ambiguous] = CollectStatistics(column.cells);
  const ColumnType type = types.InferColumnType();
  column.numeric = column.numeric || column.plan.kind == ColumnKind::kNumeric ||
                   type == ColumnType::kNumeric || type == ColumnType::kNumericLevels;
  if (!column.numeric || column.mark) return;
  if (point_count + comma_count == 0) {
    column.ambiguous_index = first_ambiguous;
  } else {
    column.mark = point_count >= comma_count ? DecimalMark::kPoint : DecimalMark::kComma;
  }
}

absl::Status TableReader::ResolveDecimalMarks() {
  for (ColumnState& column : columns_) InferColumnType(column);
  const auto any_column_uses = [&](DecimalMark mark) {
    return std::ranges::any_of(columns_,
                               [&](const ColumnState& column) { return column.mark == mark; });
  };
  const bool has_points = any_column_uses(DecimalMark::kPoint);
  const bool has_commas = any_column_uses(DecimalMark::kComma);
  for (ColumnState& column : columns_) {
    if (!column.ambiguous_index) continue;
    const absl::string_view cell = column.cells[*column.ambiguous_index];
    // Currency amounts rarely have three decimals, regardless of the other columns' decimal mark.
    const bool is_unusual_amount = !ExtractUnit(cell).empty() && ExtractUnit(cell) != kPercent &&
                                   absl::StrContains(cell, has_commas ? ',' : '.');
    if (has_points == has_commas || is_unusual_amount) {
      absl::Status ambiguity_error = MakeCellError(
          column, *column.ambiguous_index,
          "may have a decimal mark or a thousands mark. Say which mark is the decimal "
          "one, with --decimal point or --decimal comma.");
      const bool plain_csv = csv_->separator() == ',' && !has_commas && ParseNumber(cell);
      if (!plain_csv) return ambiguity_error;
      PrintDiagnostic(
          absl::StrCat(ambiguity_error.message(), " Taking the point, as plain CSV does."));
    }
    column.mark = has_commas ? DecimalMark::kComma : DecimalMark::kPoint;
  }
  return absl::OkStatus();
}

absl::Status TableReader::ResolveUnit(ColumnState& column) const {
  if (!column.numeric) return absl::OkStatus();
  for (size_t i = 0; i < column.cells.size(); ++i) {
    const absl::string_view unit = ExtractUnit(column.cells[i]);
    if (unit.empty() || unit == column.unit || !IsLocaleNumber(column.cells[i])) continue;
    if (!column.unit.empty() && !IsSameUnit(unit, column.unit)) {
      return MakeCellError(column, i,
                           absl::StrCat("is in ", unit, ", but earlier rows are in ", column.unit,
                                        ". Convert the column to one unit."));
    }
    // A currency code takes precedence over a symbol, which can denote several currencies.
    if (!column.unit.empty() && !absl::ascii_isupper(unit.front())) continue;
    column.unit = std::string(unit);
    column.is_scale_checked = false;
  }
  return absl::OkStatus();
}

// 12% parses as 12, so a 0.12 in the same column would be off by a factor of 100.
absl::Status TableReader::CheckPercentages(const ColumnState& column) const {
  if (column.unit != kPercent) return absl::OkStatus();
  for (size_t i = 0; i < column.cells.size(); ++i) {
    const double value =
        ParseLocaleNumber(column.cells[i], column.mark.value_or(DecimalMark::kPoint)).value_or(0);
    if (value != 0 && std::abs(value) < 1 && ExtractUnit(column.cells[i]).empty()) {
      return MakeCellError(
          column, i, "may be a fraction, but other rows are in %. Write the column on one scale.");
    }
  }
  return absl::OkStatus();
}

absl::Status TableReader::CheckScale(ColumnState& column, const v1::Column& encoded) const {
  if (column.is_scale_checked || column.plan.kind != ColumnKind::kNumeric) return absl::OkStatus();
  const std::span<const double> values = AsSpan(encoded.numbers().values());
  const ColumnScale scale{column.unit,
                          ComputeMagnitudeStats(values, std::vector<double>(values.size(), 1))};
  column.is_scale_checked = scale.magnitudes.has_value();
  const ColumnScale& training_scale = column.plan.scale;
  if (!column.is_scale_checked || !HasScaleMismatch(scale, training_scale)) return absl::OkStatus();
  const char* remedy = "Convert it, or train a version on this unit.";
  if (scale.unit.empty()) remedy = "Write 0.125 as 12.5%, or add the sign if 0.125% is meant.";
  if (training_scale.unit.empty())
    remedy = "Write 12.5% as 0.125, or as 12.5 if training had it so.";
  return InvalidArgumentError(csv_->name(), ": the column ", QuoteText(column.plan.name),
                              " seems to be ", DescribeScale(scale), ", but training had it ",
                              DescribeScale(training_scale), ". ", remedy);
}

std::map<std::string, std::string> TableReader::units() const {
  std::map<std::string, std::string> units;
  for (const ColumnState& column : columns_) {
    if (!column.unit.empty()) units[column.plan.name] = column.unit;
  }
  return units;
}

void TableReader::WarnAboutNumberFormats() const {
  const auto warn_columns = [&](absl::string_view suffix, bool (*applies)(const ColumnState&)) {
    std::vector<std::string> names;
    for (const ColumnState& column : columns_) {
      if (applies(column)) names.push_back(column.plan.name);
    }
    if (!names.empty())
      PrintDiagnostic(absl::StrCat(csv_->name(), ": read ", QuoteTexts(names), suffix));
  };
  warn_columns(" with a decimal comma.", [](const ColumnState& column) {
    return column.numeric && column.mark == DecimalMark::kComma;
  });
  warn_columns(" without the unit, so that 12 % is 12.",
               [](const ColumnState& column) { return column.unit == kPercent; });
}

absl::Status TableReader::EncodeColumn(const ColumnState& column, v1::Column& out) const {
  out.set_name(column.plan.name);
  if (!column.numeric) return EncodeTexts(column, *out.mutable_texts());
  if (column.cells.size() == 0) {
    *out.mutable_numbers() = column.plain_numbers;
    return absl::OkStatus();
  }
  auto& values = *out.mutable_numbers()->mutable_values();
  values.Reserve(static_cast<int>(column.cells.size()));
  for (size_t i = 0; i < column.cells.size(); ++i) {
    const absl::string_view cell = column.cells[i];
    const auto value = ParseLocaleNumber(cell, column.mark.value_or(DecimalMark::kPoint));
    if (!value || (column.plan.kind == ColumnKind::kInferred && LooksLikeIdentifier(cell))) {
      return EncodeTexts(column, *out.mutable_texts());
    }
    values.AddAlreadyReserved(*value);
  }
  return absl::OkStatus();
}

absl::Status TableReader::EncodeTexts(const ColumnState& column, v1::Texts& out) const {
  absl::flat_hash_map<absl::string_view, int32_t> codes = {{"", -1}};
  for (size_t i = 0; i < column.cells.size(); ++i) {
    const absl::string_view cell = column.cells[i];
    const auto [entry, is_new] = codes.try_emplace(cell, out.dictionary_size());
    out.add_codes(entry->second);
    if (!is_new) continue;
    if (!IsUtf8(cell)) return MakeCellError(column, i, kNotUtf8);
    std::string& text = *out.add_dictionary() = NormalizeLevel(cell, column.plan, column.mark);
    if (!column.numeric || IsMissingMarker(cell)) continue;
    // The server parses text in the C locale, so each number must be sent in that format.
    const auto value = ParseLocaleNumber(cell, column.mark.value_or(DecimalMark::kPoint));
    if (value == ParseNumber(cell)) continue;
    if (!value) {
      return MakeCellError(column, i, "has a decimal point, where the decimal mark is a comma.");
    }
    text = FormatNumber(*value);
  }
  return absl::OkStatus();
}

absl::Status TableReader::MakeCellError(const ColumnState& column, size_t cell,
                                        absl::string_view reason) const {
  const absl::string_view text = column.cells[cell];
  CellErrorCollector errors;
  errors.AddError(row_offset_ + static_cast<int64_t>(cell) + 1, column.plan.name,
                  absl::StrCat(IsUtf8(text) ? QuoteText(text) : "the cell", " ", reason));
  return AddLineLocations(errors.status());
}

absl::Status TableReader::AddLineLocations(const absl::Status& status) const {
  std::vector<std::pair<std::string, std::string>> replacements;
  for (const CellError& error : GetCellErrors(status)) {
    if (const std::optional<int64_t> row = error.GetRowNumber()) {
      replacements.emplace_back(
          error.description,
          absl::StrCat(csv_->FormatLocation(GetLineNumber(*row)), ": ", error.description));
    }
  }
  if (replacements.empty()) return status;
  return {status.code(), absl::StrReplaceAll(status.message(), replacements)};
}

int64_t TableReader::GetLineNumber(int64_t row) const {
  auto entry = line_of_row_.upper_bound(row);
  if (entry != line_of_row_.begin()) --entry;
  return entry->second + (row - entry->first);
}

void TableReader::DiscardLineNumbers(int64_t count) {
  line_of_row_.erase(line_of_row_.begin(), std::prev(line_of_row_.upper_bound(count)));
}

}  // namespace minrisk::cli
