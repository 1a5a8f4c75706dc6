#include "core/schema/column_reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <ranges>
#include <utility>

#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/kernels/elementwise.h"
#include "core/schema/cell.h"
#include "core/schema/encoder.h"
#include "core/schema/field.h"
#include "core/schema/identifiers.h"
#include "core/schema/rare_values.h"
#include "core/schema/type_heuristics.h"
#include "core/schema/type_inference.h"

namespace minrisk {
namespace {

// Missing values are treated as evidence once their rows have at least this total weight.
constexpr double kMinMissingWeight = 30;

constexpr absl::string_view kQuantityRemedy =
    R"(. If they are quantities, put a word such as "amount" in its name)";

bool IsNonMissing(double value) { return !std::isnan(value); }

absl::Status CheckLevelLimits(const v1::Feature& feature) {
  const auto& levels = feature.category().levels();
  if (std::cmp_greater(levels.size(), kMaxLevels)) {
    return InvalidArgumentError("column ", QuoteText(feature.name()), " has ", levels.size(),
                                " levels, and the limit is ", kMaxLevels,
                                ". Group its rare levels, or ignore it.");
  }
  if (std::ranges::any_of(levels, [](const auto& level) { return level.size() > kMaxNameBytes; })) {
    return InvalidArgumentError("column ", QuoteText(feature.name()), " has a level longer than ",
                                kMaxNameBytes, " bytes. Shorten it, or ignore the column.");
  }
  return absl::OkStatus();
}

absl::Status RejectNumbersWithUnit(const v1::Feature& feature) {
  const std::vector<std::string> levels = ListLevels(feature);
  const absl::string_view unit = FindCommonUnit(levels);
  if (levels.size() <= kMaxNumberLevels || unit.empty()) return absl::OkStatus();
  return InvalidArgumentError(
      "column ", QuoteText(feature.name()), " holds numbers with ", QuoteText(unit),
      ". Remove that unit, or name the column as categorical, or ignore it.");
}

// Returns the sorted raw values of the levels that have several raw values and are not rare.
std::vector<std::string> ListMergedValues(std::span<const std::string> raw_values,
                                          const MergedLevels& merged,
                                          const std::vector<bool>& is_rare) {
  std::vector<size_t> raw_value_counts(merged.levels.size());
  for (const int32_t level : merged.level_indices) {
    if (level >= 0) ++raw_value_counts[level];
  }
  std::vector<std::string> values;
  for (size_t i = 0; i < raw_values.size(); ++i) {
    const int32_t level = merged.level_indices[i];
    if (level >= 0 && raw_value_counts[level] > 1 && !is_rare[level]) {
      values.push_back(raw_values[i]);
    }
  }
  std::ranges::sort(values);
  return values;
}

}  // namespace

absl::StatusOr<TypedColumn> ColumnReader::ReadNumbers(const std::string& name) const {
  ASSIGN_OR_RETURN(const FrameColumn* column, table_.GetColumn(name));
  std::vector<double> values_by_code = {kUnknownNumber};
  for (const absl::string_view text : column->dictionary) {
    values_by_code.push_back(ParseNumber(text).value_or(std::numeric_limits<double>::infinity()));
  }
  TypedColumn typed;
  typed.feature.set_name(name);
  typed.feature.mutable_number();
  typed.values.resize(selection_.rows.size());
  std::ranges::transform(selection_.rows, typed.values.begin(), [&](size_t row) {
    // Adding 0 turns -0 into 0.
    return (column->is_text() ? values_by_code[column->codes[row] + 1] : column->numbers[row]) +
           0.0;
  });
  if (!HasValueOutside(typed.values, -kMaxNumberMagnitude, kMaxNumberMagnitude)) return typed;
  CellErrorCollector errors;
  for (size_t i = 0; i < typed.values.size() && !errors.full(); ++i) {
    const size_t row = selection_.rows[i];
    const double value = typed.values[i];
    if (!IsNonMissing(value) || std::abs(value) <= kMaxNumberMagnitude) continue;
    errors.AddError(table_.GetRowNumber(row), name,
                    DescribeInvalidNumber(column->is_text()
                                              ? std::string(column->dictionary[column->codes[row]])
                                              : FormatNumber(value)));
  }
  return errors.status();
}

absl::StatusOr<TypedColumn> ColumnReader::ReadLevels(const std::string& name,
                                                     MergeMode merge) const {
  ASSIGN_OR_RETURN(const FrameColumn* column, table_.GetColumn(name));
  // Collects the selected rows' raw values. Until the merge, typed.values indexes into them.
  TypedColumn typed;
  typed.values.reserve(selection_.rows.size());
  std::vector<std::string> raw_values;
  absl::flat_hash_map<double, size_t> raw_value_indices;
  for (const size_t row : selection_.rows) {
    const double cell = column->is_text() ? column->codes[row] : column->numbers[row] + 0.0;
    if (std::isnan(cell) || (column->is_text() && cell < 0)) {
      typed.values.push_back(kUnknownNumber);
      continue;
    }
    const auto [entry, added] = raw_value_indices.try_emplace(cell, raw_values.size());
    if (added) {
      raw_values.push_back(column->is_text() ? std::string(column->dictionary[column->codes[row]])
                                             : FormatNumber(cell));
    }
    typed.values.push_back(static_cast<double>(entry->second));
  }

  const MergedLevels merged = MergeLevels(raw_values, merge);
  for (double& value : typed.values) {
    if (!IsNonMissing(value)) continue;
    const int32_t level = merged.level_indices[static_cast<size_t>(value)];
    value = level == LevelIndex::kMissing ? kUnknownNumber : level;
  }
  typed.feature.set_name(name);
  typed.feature.mutable_category()->mutable_levels()->Add(merged.levels.begin(),
                                                          merged.levels.end());
  if (merged.levels.size() == raw_values.size()) return typed;
  const std::vector<std::string> merged_values =
      ListMergedValues(raw_values, merged, FindRareLevels(CountRowsPerLevel(typed)));
  if (!merged_values.empty()) {
    warnings_.push_back(absl::StrCat(
        QuoteText(name), " has levels with several spellings, merged: ", QuoteTexts(merged_values),
        ". Name it as categorical to keep them apart."));
  }
  return typed;
}

absl::StatusOr<TypedColumn> ColumnReader::ReadColumn(const std::string& name) const {
  ASSIGN_OR_RETURN(const FrameColumn* column, table_.GetColumn(name));
  return IsNumericColumn(*column) ? ReadNumbers(name) : ReadLevels(name, MergeMode::kNumeric);
}

absl::StatusOr<TypedColumn> ColumnReader::ReadPooledColumn(const std::string& name) const {
  ASSIGN_OR_RETURN(TypedColumn column, ReadColumn(name));
  // The bounds of a numeric column's groups are values of it.
  if (column.feature.has_number() &&
      (IsIdentifier(column, column.values.size()) || AreLongCodes(name, column.values))) {
    ASSIGN_OR_RETURN(column, ReadLevels(name, MergeMode::kNumeric));
  }
  if (column.feature.has_category()) {
    PoolRareLevels(CountRowsPerLevel(column), *column.feature.mutable_category(), column.values);
  }
  return column;
}

absl::StatusOr<TypedColumn> ColumnReader::ReadBinaryColumn(const std::string& name) const {
  static constexpr std::array<std::array<const char*, 2>, 4> kPairs = {
      {{"0", "1"}, {"false", "true"}, {"no", "yes"}, {"n", "y"}}};
  ASSIGN_OR_RETURN(TypedColumn column, ReadLevels(name, MergeMode::kNumeric));
  const std::vector<std::string> observed = ListLevels(column.feature);
  for (const auto& [no, yes] : kPairs) {
    const std::vector<std::string> pair = {no, yes};
    const LevelIndex index(pair);
    if (std::ranges::any_of(observed,
                            [&](const auto& level) { return index.MatchLevel(level) < 0; }))
      continue;
    for (double& value : column.values) {
      if (IsNonMissing(value)) value = index.MatchLevel(observed[static_cast<size_t>(value)]);
    }
    column.feature.mutable_category()->mutable_levels()->Assign(pair.begin(), pair.end());
    return column;
  }
  if (observed.size() == 2) return column;
  return InvalidArgumentError("column ", QuoteText(name), " must be binary, but holds ",
                              QuoteTexts(observed),
                              ". Write it as 0 and 1, or make it categorical.");
}

absl::StatusOr<TypeInferenceResult> ColumnReader::ReadText(const std::string& name) const {
  ASSIGN_OR_RETURN(TypedColumn column, ReadLevels(name, MergeMode::kNone));
  const std::vector<std::string> texts = ListLevels(column.feature);
  std::vector<std::string> words = FindCommonWords(texts, CountRowsPerLevel(column));
  std::erase_if(words, [](const std::string& word) { return word.size() > kMaxNameBytes; });
  if (words.empty() && texts.size() > kMaxLowCardinality) {
    return ExcludeColumn(name, "all of its words are rare");
  }
  if (words.empty() || words.size() > kMaxWords) {
    return InvalidArgumentError("column ", QuoteText(name), " has ", words.size(),
                                " different words, and text needs 1 to ", kMaxWords,
                                ". Ignore it, or train on fewer rows.");
  }
  const Vocabulary vocabulary(words);
  auto corpus = std::make_shared<Corpus>();
  for (const std::string& text : texts) corpus->AddDocument(vocabulary.EncodeText(text));
  column.corpus = std::move(corpus);
  column.feature.mutable_text()->mutable_words()->Add(words.begin(), words.end());
  return TypeInferenceResult{std::move(column)};
}

absl::StatusOr<TypedColumn> ColumnReader::ReadWithHint(const std::string& name,
                                                       ColumnTypeHint hint) const {
  switch (hint) {
    case ColumnTypeHint::kLevels:
      return ReadLevels(name, MergeMode::kNumeric);
    case ColumnTypeHint::kExactLevels:
      return ReadLevels(name, MergeMode::kNone);
    case ColumnTypeHint::kBinary:
      return ReadBinaryColumn(name);
    case ColumnTypeHint::kText:  // ReadFeature calls ReadText instead.
    case ColumnTypeHint::kUnspecified:
    case ColumnTypeHint::kQuantity:
      break;
  }
  absl::StatusOr<TypedColumn> typed = ReadColumn(name);
  RETURN_IF_ERROR(
      AppendMessage(typed.status(), "\nIf the column is not a quantity, name it as categorical."));
  return typed;
}

absl::StatusOr<TypeInferenceResult> ColumnReader::ReadFeature(const std::string& name,
                                                              ColumnTypeHint hint,
                                                              bool learn_from_missing) const {
  if (hint == ColumnTypeHint::kText) return ReadText(name);
  ASSIGN_OR_RETURN(TypedColumn typed, ReadWithHint(name, hint));
  const size_t non_missing =
      AreAllValuesFinite(typed.values)
          ? typed.values.size()
          : static_cast<size_t>(std::ranges::count_if(typed.values, IsNonMissing));
  if (non_missing == 0) return ExcludeColumn(name, "it is empty");
  const bool missing_is_evidence = learn_from_missing && non_missing < typed.values.size() &&
                                   SumWeights(typed, false) >= kMinMissingWeight;
  const double first = *std::ranges::find_if(typed.values, IsNonMissing);
  if (hint != ColumnTypeHint::kBinary && !HasValueOutside(typed.values, first, first)) {
    if (!missing_is_evidence) return ExcludeColumn(name, "it is constant");
    if (typed.feature.has_number()) {
      ASSIGN_OR_RETURN(typed, ReadLevels(name, MergeMode::kNumeric));
    }
  }

  const bool type_is_inferred = hint == ColumnTypeHint::kUnspecified ||
                                (hint == ColumnTypeHint::kQuantity && !typed.feature.has_number());
  if (type_is_inferred) {
    if (AreDates(ListLevels(typed.feature))) {
      return ExcludeColumn(name, "it holds dates, and those of new rows would all be unseen");
    }
    if (IsIdentifier(typed, non_missing)) {
      return ExcludeColumn(name, "its values hardly repeat, like an identifier's or free text",
                           /*is_identifier=*/true);
    }
    if (AreLongCodes(name, typed.values)) {
      return ExcludeColumn(
          name, absl::StrCat("it holds long numbers, like phone or card numbers", kQuantityRemedy),
          /*is_identifier=*/true);
    }
    if (typed.feature.has_number() && AreDateNumbers(name, typed.values)) {
      return ExcludeColumn(name, absl::StrCat("it holds dates as numbers", kQuantityRemedy));
    }
    RETURN_IF_ERROR(RejectNumbersWithUnit(typed.feature));
  }
  typed.feature.set_missing_is_evidence(missing_is_evidence);
  return PoolFeature(std::move(typed), type_is_inferred);
}

absl::StatusOr<TypeInferenceResult> ColumnReader::PoolFeature(TypedColumn column,
                                                              bool type_is_inferred) const {
  const std::string& name = column.feature.name();
  if (column.feature.has_category()) {
    v1::CategoryFeature& category = *column.feature.mutable_category();
    const size_t pooled_count = PoolRareLevels(CountRowsPerLevel(column), category, column.values);
    if (pooled_count > 0 && category.levels_size() == 1) {
      return ExcludeColumn(
          name, absl::StrCat("all of its ", pooled_count, " levels are rare, like an identifier's"),
          /*is_identifier=*/true);
    }
    if (pooled_count > 0) {
      warnings_.push_back(absl::StrCat("Rare levels of ", QuoteText(name), ", pooled as ",
                                       QuoteText(category.pooled_level()), ": ", pooled_count,
                                       "."));
    }
  }
  RETURN_IF_ERROR(CheckLevelLimits(column.feature));
  if (type_is_inferred) WarnAboutInferredType(column);
  return TypeInferenceResult{std::move(column)};
}

TypeInferenceResult ColumnReader::ExcludeColumn(const std::string& name, absl::string_view reason,
                                                bool is_identifier) const {
  warnings_.push_back(absl::StrCat(QuoteText(name), " is not used: ", reason, "."));
  return {std::nullopt, is_identifier};
}

std::vector<double> ColumnReader::CountRowsPerLevel(const TypedColumn& column) const {
  // An evaluation can select a table row once per fold.
  std::vector<bool> is_counted(table_.row_count());
  std::vector<double> row_counts(column.feature.category().levels_size());
  for (size_t i = 0; i < column.values.size(); ++i) {
    if (!IsNonMissing(column.values[i]) || is_counted[selection_.rows[i]]) continue;
    is_counted[selection_.rows[i]] = !is_frequency_table_;
    // Integers, so that the order of the rows cannot change the sum's rounding.
    row_counts[static_cast<size_t>(column.values[i])] +=
        is_frequency_table_ ? std::max(1.0, std::round(selection_.weights[i])) : 1;
  }
  return row_counts;
}

bool ColumnReader::IsIdentifier(const TypedColumn& column, size_t non_missing) const {
  const bool has_id_name = IsIdentifierName(column.feature.name());
  const size_t distinct_count = has_id_name
                                    ? CountDistinctIntegers(column.values)
                                    : static_cast<size_t>(column.feature.category().levels_size());
  // A numeric feature cannot be pooled, and its profile and bin edges would contain its values.
  if (has_id_name && column.feature.has_number() && distinct_count > kMaxLowCardinality) {
    const double row_count =
        is_frequency_table_ ? SumWeights(column, true) : static_cast<double>(non_missing);
    if (row_count < kMinRowsPerValue * static_cast<double>(distinct_count)) return true;
  }
  if (distinct_count < kMinIdentifierCardinality)
    return has_id_name && distinct_count == non_missing;
  if (!has_id_name && !FindCommonUnit(ListLevels(column.feature)).empty()) return false;
  return 10 * distinct_count >= 9 * non_missing ||
         2 * static_cast<double>(distinct_count) >=
             std::max<double>(non_missing, SumWeights(column, true));
}

void ColumnReader::WarnAboutInferredType(const TypedColumn& column) const {
  const std::string name = QuoteText(column.feature.name());
  if (column.feature.has_number()) {
    if (AreConsecutive(column.values)) {
      warnings_.push_back(
          name + " is learned as a quantity, but looks like row numbers. If so, ignore it.");
    }
    return;
  }
  std::vector<std::string> levels = ListLevels(column.feature);
  std::erase(levels, column.feature.category().pooled_level());
  std::vector<std::string> words = levels;
  const size_t numbers =
      std::erase_if(words, [](const std::string& word) { return ParseNumber(word).has_value(); });
  if (numbers > words.size() && !words.empty()) {
    warnings_.push_back(absl::StrCat(name, " is read as categories, since beside numbers it holds ",
                                     QuoteTexts(words), "."));
  }
  if (const auto duplicates = FindNearDuplicates(levels)) {
    warnings_.push_back(absl::StrCat(name, " has both ", QuoteText(levels[duplicates->first]),
                                     " and ", QuoteText(levels[duplicates->second]),
                                     ", which stay two levels."));
  }
}

bool ColumnReader::IsNumericColumn(const FrameColumn& column) const {
  if (!column.is_text()) return true;
  std::vector<size_t> cell_counts(column.dictionary.size());
  for (const size_t row : selection_.rows) {
    if (column.codes[row] >= 0) ++cell_counts[column.codes[row]];
  }
  CellTypeCounts counts;
  for (const auto [text, cell_count] : std::views::zip(column.dictionary, cell_counts)) {
    if (cell_count == 0) continue;
    if (const std::optional<double> number = ParseNumber(text); !number) {
      counts.AddToken(text, cell_count);
    } else if (IsNonMissing(*number)) {
      counts.AddNumber(*number, cell_count);
    }
  }
  const ColumnType type = counts.InferColumnType();
  return type == ColumnType::kNumeric || type == ColumnType::kEmpty;
}

double ColumnReader::SumWeights(const TypedColumn& column, bool non_missing) const {
  std::vector<double> weights;
  for (size_t i = 0; i < column.values.size(); ++i) {
    if (IsNonMissing(column.values[i]) == non_missing) weights.push_back(selection_.weights[i]);
  }
  // Sorts so that the row order cannot change the sum's rounding.
  if (!std::ranges::is_sorted(weights)) std::ranges::sort(weights);
  return std::accumulate(weights.begin(), weights.end(), 0.0);
}

}  // namespace minrisk
