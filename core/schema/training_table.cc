#include "core/schema/training_table.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/parallel.h"
#include "core/base/status_macros.h"
#include "core/schema/canonical_order.h"
#include "core/schema/cell.h"
#include "core/schema/rare_values.h"
#include "core/schema/type_heuristics.h"
#include "tbb/enumerable_thread_specific.h"

namespace minrisk {
namespace {

// Weights outside this range would overflow or underflow sums of weighted squares.
constexpr double kMinRowWeight = 1e-30;
constexpr double kMaxRowWeight = 1e30;

ColumnTypeHint GetTypeHint(const v1::TrainOptions& options, const std::string& name) {
  if (std::ranges::contains(options.text(), name)) return ColumnTypeHint::kText;
  const auto& distributions = options.settings().distribution();
  const auto found = distributions.find(name);
  const v1::Distribution distribution =
      found == distributions.end() ? v1::DISTRIBUTION_UNSPECIFIED : found->second;
  if (distribution == v1::DISTRIBUTION_BERNOULLI) return ColumnTypeHint::kBinary;
  if (std::ranges::contains(options.categorical(), name)) return ColumnTypeHint::kExactLevels;
  if (distribution == v1::DISTRIBUTION_CATEGORICAL) return ColumnTypeHint::kLevels;
  return options.units().contains(name) ? ColumnTypeHint::kQuantity : ColumnTypeHint::kUnspecified;
}

// Returns the names of the candidate feature columns, sorted case-insensitively.
absl::StatusOr<std::vector<std::string>> SelectFeatureNames(const Frame& table,
                                                            const v1::TrainOptions& options) {
  for (const auto* listed :
       {&options.ignore(), &options.categorical(), &options.audit(), &options.text()}) {
    for (const std::string& name : *listed) RETURN_IF_ERROR(table.GetColumn(name).status());
  }
  for (const auto& [name, unused] : options.settings().distribution()) {
    RETURN_IF_ERROR(table.GetColumn(name).status());
  }
  for (const auto& [name, unused] : options.units())
    RETURN_IF_ERROR(table.GetColumn(name).status());
  absl::flat_hash_set<std::string> excluded(options.ignore().begin(), options.ignore().end());
  excluded.insert(options.audit().begin(), options.audit().end());
  excluded.insert({options.label(), options.weight()});
  std::vector<std::string> names = table.ListColumnNames();
  std::erase_if(names, [&](const std::string& name) { return excluded.contains(name); });
  if (names.size() > kMaxFeatures) {
    return InvalidArgumentError(
        "the table has ", names.size(), " columns to learn from, and the limit is ", kMaxFeatures,
        ". Exclude the rest. If they count words, provide the text itself.");
  }
  std::ranges::stable_sort(names, {}, FoldCase);
  return names;
}

// Rejects near-duplicate classes such as "good." and "good". Warns of rare ones that may be typos.
absl::Status ValidateClasses(const Frame& table, const RowSelection& selection,
                             const TypedColumn& column, TrainingTable& result) {
  constexpr double kMinClassRows = 3;
  if (const auto duplicates = FindNearDuplicates(result.classes)) {
    const auto first = std::ranges::find(column.values, static_cast<double>(duplicates->second));
    CellErrorCollector errors;
    errors.AddError(
        table.GetRowNumber(selection.rows[first - column.values.begin()]), column.feature.name(),
        absl::StrCat(QuoteText(result.classes[duplicates->second]), " differs from the class ",
                     QuoteText(result.classes[duplicates->first]),
                     " only in how it is written. Write them identically, or name the column as "
                     "categorical to keep them apart."));
    return errors.status();
  }
  std::vector<double> rows(result.classes.size());
  for (size_t i = 0; i < column.values.size(); ++i) {
    if (std::isnan(column.values[i])) continue;
    rows[static_cast<size_t>(column.values[i])] += std::max(1.0, selection.weights[i]);
  }
  std::vector<std::string> rare;
  for (size_t c = 0; c < rows.size(); ++c) {
    if (rows[c] < kMinClassRows) rare.push_back(result.classes[c]);
  }
  if (!rare.empty() && std::ranges::max(rows) >= 10 * kMinClassRows) {
    result.warnings.push_back(absl::StrCat(
        "Classes of only one or two rows, which may be typos: ", QuoteTexts(rare), "."));
  }
  return absl::OkStatus();
}

// Reads the classes, and restricts `selection` to the rows that have a label.
absl::StatusOr<std::vector<int32_t>> ReadLabels(const Frame& table, const v1::TrainOptions& options,
                                                RowSelection& selection, TrainingTable& result) {
  if (options.no_label()) {
    result.classes = {"all"};
    return std::vector<int32_t>(selection.rows.size());
  }
  const MergeMode merge = std::ranges::contains(options.categorical(), options.label())
                              ? MergeMode::kNone
                              : MergeMode::kFolded;
  ASSIGN_OR_RETURN(
      const TypedColumn column,
      ColumnReader(table, selection, result.warnings).ReadLevels(options.label(), merge));
  const auto& classes = column.feature.category().levels();
  result.classes.assign(classes.begin(), classes.end());
  const std::string location = absl::StrCat("the label column ", QuoteText(options.label()));
  if (result.classes.size() < 2) {
    return InvalidArgumentError(
        location, result.classes.empty() ? " is empty" : " has only the class ",
        QuoteTexts(result.classes), ". Provide rows of two classes or more.");
  }
  const double rows =
      std::max<double>(selection.rows.size(),
                       std::accumulate(selection.weights.begin(), selection.weights.end(), 0.0));
  if (result.classes.size() >= kMinIdentifierCardinality &&
      2 * static_cast<double>(result.classes.size()) > rows) {
    return InvalidArgumentError(
        location, " has ", result.classes.size(),
        " different values, which hardly repeat. Name the column that holds each row's class.");
  }
  if (result.classes.size() > kMaxClasses) {
    return InvalidArgumentError(location, " has ", result.classes.size(),
                                " classes, and the limit is ", kMaxClasses,
                                ". Name the column that holds each row's class.");
  }
  RETURN_IF_ERROR(PrependLocation(location, CheckNames("classes", result.classes)));
  if (merge != MergeMode::kNone) RETURN_IF_ERROR(ValidateClasses(table, selection, column, result));

  std::vector<int32_t> labels;
  labels.reserve(column.values.size());
  for (size_t i = 0; i < column.values.size(); ++i) {
    if (std::isnan(column.values[i])) continue;
    selection.rows[labels.size()] = selection.rows[i];
    selection.weights[labels.size()] = selection.weights[i];
    labels.push_back(static_cast<int32_t>(column.values[i]));
  }
  selection.rows.resize(labels.size());
  selection.weights.resize(labels.size());
  if (const size_t unlabeled_count = column.values.size() - labels.size(); unlabeled_count > 0) {
    result.warnings.push_back(absl::StrCat("Rows with no label, left out: ", unlabeled_count, "."));
  }
  return labels;
}

// Returns the columns that are usable as features. Adds warnings in the order of `names`.
absl::StatusOr<std::vector<TypedColumn>> ReadFeatures(
    const Frame& table, const RowSelection& selection, std::span<const std::string> names,
    const v1::TrainOptions& options, const Progress& progress,
    const ReleaseColumnCallback& release_column, TrainingTable& result) {
  std::vector<std::string> grid_names(names.begin(), names.end());
  if (!options.no_label()) grid_names.push_back(options.label());
  ASSIGN_OR_RETURN(const bool fills_grid, IsFrequencyTable(table, selection, grid_names));
  // Rows with free text are individual records, not cells of a frequency table.
  const bool is_frequency_table = fills_grid && options.text().empty();
  std::vector<TypeInferenceResult> inferred(names.size());
  std::vector<Warnings> column_warnings(names.size());
  RETURN_IF_ERROR(ParallelFor(names.size(), [&](size_t j) {
    RETURN_IF_ERROR(progress.MakeStep(j, names.size()).ReportFraction(0));
    const ColumnReader reader(table, selection, column_warnings[j], is_frequency_table);
    ASSIGN_OR_RETURN(inferred[j], reader.ReadFeature(names[j], GetTypeHint(options, names[j]),
                                                     !options.textbook()));
    if (release_column) release_column(names[j]);
    return absl::OkStatus();
  }));
  std::vector<TypedColumn> columns;
  for (size_t j = 0; j < names.size(); ++j) {
    result.warnings.insert(result.warnings.end(), column_warnings[j].begin(),
                           column_warnings[j].end());
    if (inferred[j].is_identifier) result.identifiers.push_back(names[j]);
    if (auto& column = inferred[j].column) columns.push_back(*std::move(column));
  }
  return columns;
}

// Frees each of `columns` once it is encoded into the training set.
absl::Status FillTrainingSet(std::vector<TypedColumn> columns, std::span<const int32_t> labels,
                             const Progress& progress, TrainingTable& result) {
  MergedRows merged = SortAndMergeRows(columns, labels, result.labeled.weights);
  result.merged_indices = std::move(merged.merged_indices);
  for (TypedColumn& column : columns) *result.features.Add() = std::move(column.feature);
  ASSIGN_OR_RETURN(const Encoder encoder, Encoder::LoadFromProto(result.features));
  TrainingSet& training_set = result.training_set;
  training_set.weights = std::move(merged.weights);
  training_set.layout = encoder.layout();
  training_set.class_count = result.classes.size();
  training_set.labels.reserve(training_set.size());
  for (const size_t row : merged.rows) training_set.labels.push_back(labels[row]);
  training_set.rows = EncodedRows::CreateUninitialized(training_set.layout, training_set.size());
  // Reused across columns, since page faults on new buffers cost more than filling them.
  tbb::enumerable_thread_specific<std::vector<double>> sorted(training_set.size());
  tbb::enumerable_thread_specific<std::vector<uint32_t>> unused_flags(training_set.size());
  return ParallelFor(columns.size(), [&](size_t f) {
    std::ranges::transform(
        merged.rows, sorted.local().begin(),
        [values = std::move(columns[f].values)](size_t row) { return values[row]; });
    encoder.EncodeFeature(f, FieldValues(sorted.local(), columns[f].corpus), 0,
                          unused_flags.local(), training_set.rows);
    return progress.MakeStep(f, columns.size()).ReportFraction(1);
  });
}

}  // namespace

absl::StatusOr<RowSelection> ReadWeights(const Frame& table, const std::string& name) {
  if (table.row_count() == 0)
    return InvalidArgumentError("the table has no rows. Send at least one per class.");
  RowSelection all{std::vector<size_t>(table.row_count()),
                   std::vector<double>(table.row_count(), 1)};
  std::ranges::iota(all.rows, 0);
  if (name.empty()) return all;

  Warnings unused;
  ASSIGN_OR_RETURN(const TypedColumn column, ColumnReader(table, all, unused).ReadNumbers(name));
  RowSelection weighted;
  CellErrorCollector errors;
  for (size_t row = 0; row < table.row_count() && !errors.full(); ++row) {
    const double weight = column.values[row];
    if (weight >= kMinRowWeight && weight <= kMaxRowWeight) {
      weighted.AddRow(row, weight);
    } else if (weight != 0) {
      errors.AddError(
          table.GetRowNumber(row), name,
          absl::StrCat("the weight is ", std::isnan(weight) ? "missing" : FormatNumber(weight),
                       ". Specify 0, or a number from ", kMinRowWeight, " to ", kMaxRowWeight,
                       "."));
    }
  }
  if (weighted.rows.empty() && errors.empty())
    errors.AddError({}, name, "no row has a weight above 0.");
  RETURN_IF_ERROR(errors.status());
  return weighted;
}

absl::StatusOr<TrainingTable> ReadTrainingTable(const Frame& table, RowSelection selection,
                                                const v1::TrainOptions& options,
                                                const Progress& progress,
                                                const ReleaseColumnCallback& release_column) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, SelectFeatureNames(table, options));
  TrainingTable result;
  ASSIGN_OR_RETURN(const std::vector<int32_t> labels,
                   ReadLabels(table, options, selection, result));
  ASSIGN_OR_RETURN(std::vector<TypedColumn> columns,
                   ReadFeatures(table, selection, names, options, progress.MakeSubrange(0, 0.4),
                                release_column, result));
  if (columns.empty()) {
    result.warnings.resize(std::min<size_t>(result.warnings.size(), 5));
    return InvalidArgumentError(
        "the table has no column to learn from. ", absl::StrJoin(result.warnings, " "),
        " Add one whose values vary and repeat, or name a column of free text as text.");
  }
  result.labeled = std::move(selection);
  RETURN_IF_ERROR(
      FillTrainingSet(std::move(columns), labels, progress.MakeSubrange(0.6, 1), result));
  return result;
}

}  // namespace minrisk
