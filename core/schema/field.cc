#include "core/schema/field.h"

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "core/schema/cell.h"
#include "core/schema/rows.h"

namespace minrisk {
namespace {

// No valid cell converts to infinity, so infinity marks an invalid one.
constexpr double kInvalidValue = std::numeric_limits<double>::infinity();

double ConvertMatch(int32_t match) {
  if (match == LevelIndex::kMissing) return kUnknownNumber;
  return match == LevelIndex::kAmbiguous ? kInvalidValue : match;
}

double ConvertCell(double number, const LevelIndex* levels) {
  return levels == nullptr || std::isinf(number) ? number
                                                 : ConvertMatch(levels->MatchLevel(number));
}

double ConvertCell(absl::string_view text, const LevelIndex* levels) {
  return levels == nullptr ? ParseNumber(text).value_or(kInvalidValue)
                           : ConvertMatch(levels->MatchLevel(text));
}

// Applies `convert` to each row of a text `column`, with one call per dictionary entry.
template <typename Convert>
std::vector<double> ConvertTexts(const FrameColumn& column, const Convert& convert) {
  std::vector<double> values_by_code = {kUnknownNumber};
  for (const absl::string_view text : column.dictionary) values_by_code.push_back(convert(text));
  std::vector<double> values(column.codes.size());
  std::ranges::transform(column.codes, values.begin(),
                         [&](int32_t code) { return values_by_code[code + 1]; });
  return values;
}

FieldValues ConvertColumn(const FrameColumn& column, const LevelIndex* levels) {
  const auto convert = [&](auto cell) { return ConvertCell(cell, levels); };
  // A single row, the most common request, needs no allocation.
  if (column.numbers.size() == 1) return FieldValues(convert(column.numbers[0]));
  if (column.codes.size() == 1 && column.codes[0] >= 0) {
    return FieldValues(convert(column.dictionary[column.codes[0]]));
  }
  if (column.is_text()) return FieldValues::TakeValues(ConvertTexts(column, convert));
  if (levels == nullptr) return FieldValues(column.numbers);
  std::vector<double> values(column.numbers.size());
  std::ranges::transform(column.numbers, values.begin(), convert);
  return FieldValues::TakeValues(std::move(values));
}

std::string DescribeInvalidCell(const FrameColumn& column, size_t row, const LevelIndex* levels) {
  const std::string text = column.is_text() ? std::string(column.dictionary[column.codes[row]])
                                            : FormatNumber(column.numbers[row]);
  if (levels == nullptr || (!column.is_text() && std::isinf(column.numbers[row]))) {
    return DescribeInvalidNumber(text);
  }
  return absl::StrCat(QuoteText(text),
                      " matches more than one level. Send the level as exact text.");
}

std::string DescribeAbsentColumn(const Frame& frame, const std::string& name) {
  const std::vector<std::string> names = frame.ListColumnNames();
  const std::string* nearest = FindNearestName(name, names);
  return absl::StrCat(
      "it is absent. ",
      nearest == nullptr ? "" : absl::StrCat("Is ", QuoteText(*nearest), " a misspelling of it? "),
      "Send it, with null if its value is unknown.");
}

}  // namespace

std::string DescribeInvalidNumber(absl::string_view text) {
  const std::optional<double> number = ParseNumber(text);
  const char* const too_large =
      number && std::isfinite(*number) ? " is beyond 1e100." : " is not finite.";
  return absl::StrCat(QuoteText(text), number ? too_large : " is not a number.",
                      " Write a plain number, such as 52000 or 0.35, or leave it empty (null) if "
                      "it is unknown.");
}

FieldValues ReadField(const Frame& frame, const std::string& name, const LevelIndex* levels,
                      CellErrorCollector& errors) {
  const FrameColumn* const column = frame.FindColumn(name);
  if (column == nullptr || column->type == FrameColumn::CellType::kNested) {
    if (errors.full()) return FieldValues(kInvalidValue);
    errors.AddError({}, name,
                    column == nullptr ? DescribeAbsentColumn(frame, name)
                                      : "it is a list or an object. Send a number, text or null.");
    return FieldValues(kInvalidValue);
  }
  FieldValues field = ConvertColumn(*column, levels);
  const std::span<const double> values(field.values(), frame.row_count());
  if (field.is_complete() || !HasInfinity(values)) return field;
  for (size_t row = 0; row < values.size() && !errors.full(); ++row) {
    if (!std::isinf(values[row])) continue;
    errors.AddError(frame.GetRowNumber(row), name, DescribeInvalidCell(*column, row, levels));
  }
  return field;
}

FieldValues ReadTextField(const Frame& frame, const std::string& name, const Vocabulary& vocabulary,
                          CellErrorCollector& errors) {
  const auto corpus = std::make_shared<Corpus>();
  double text_count = 0;
  const auto add_text = [&](absl::string_view text) {
    if (absl::StripAsciiWhitespace(text).empty()) return kUnknownNumber;
    corpus->AddDocument(vocabulary.EncodeText(text));
    return text_count++;
  };
  const FrameColumn* const column = frame.FindColumn(name);
  if (column != nullptr && column->is_text()) {
    return FieldValues::TakeValues(ConvertTexts(*column, add_text), corpus);
  }
  const FieldValues numbers = ReadField(frame, name, nullptr, errors);
  std::vector<double> values;
  for (size_t row = 0; row < frame.row_count() && errors.empty(); ++row) {
    const double number = numbers.values()[row];
    values.push_back(std::isnan(number) ? number : add_text(FormatNumber(number)));
  }
  return FieldValues::TakeValues(std::move(values), corpus);
}

}  // namespace minrisk
