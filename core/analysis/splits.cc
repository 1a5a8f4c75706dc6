#include "core/analysis/splits.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/models/folds.h"
#include "core/schema/dates.h"
#include "core/schema/quantiles.h"
#include "core/schema/training_table.h"

namespace minrisk {
namespace {

constexpr int kDefaultFoldCount = 5;
constexpr double kDefaultLatestFraction = 0.2;

absl::Status RejectMissingValues(const Frame& table, const RowSelection& rows,
                                 const TypedColumn& column) {
  CellErrorCollector errors;
  for (size_t i = 0; i < rows.rows.size() && !errors.full(); ++i) {
    if (!std::isnan(column.values[i])) continue;
    errors.AddError(
        table.GetRowNumber(rows.rows[i]), column.feature.name(),
        "it is missing, and determines the row's fold. Fill it in, or leave the row out.");
  }
  return errors.status();
}

absl::StatusOr<Splits> SplitByFeatures(const Frame& table, const RowSelection& rows, int fold_count,
                                       const v1::TrainOptions& training) {
  ASSIGN_OR_RETURN(const TrainingTable training_table,
                   ReadTrainingTable(table, rows, training, {}));
  const Folds folds(training_table.training_set, fold_count, training.settings().seed());
  Splits splits{absl::StrCat(fold_count, "-fold cross-validation"), fold_count, {}, {}};
  for (const size_t row : training_table.merged_indices) {
    splits.fold_indices.push_back(
        folds.IsLeaked(row) ? Splits::kNoFold : folds.GetFold(row).value_or(Splits::kEveryFold));
  }
  if (std::ranges::count(splits.fold_indices, Splits::kNoFold) == std::ssize(splits.fold_indices)) {
    return InvalidArgumentError(
        "no class has two different rows, so none can be held out. Provide more rows.");
  }
  return splits;
}

absl::StatusOr<Splits> SplitByGroup(const Frame& table, const RowSelection& rows, int fold_count,
                                    const std::string& name, uint64_t seed) {
  Warnings unused;
  ASSIGN_OR_RETURN(const TypedColumn column,
                   ColumnReader(table, rows, unused).ReadLevels(name, MergeMode::kFolded));
  RETURN_IF_ERROR(RejectMissingValues(table, rows, column));
  std::vector<int> permutation(column.feature.category().levels_size());
  if (std::ssize(permutation) < fold_count) {
    return InvalidArgumentError("column ", QuoteText(name), " has ", permutation.size(),
                                " groups, too few for ", fold_count,
                                " folds. Name the column that identifies a borrower.");
  }
  std::ranges::iota(permutation, 0);
  std::ranges::shuffle(permutation, std::mt19937_64(seed));
  Splits splits{absl::StrCat(fold_count, "-fold cross-validation, grouped by ", QuoteText(name)),
                fold_count,
                {},
                {}};
  for (const double group : column.values) {
    splits.group_indices.push_back(static_cast<size_t>(group));
    splits.fold_indices.push_back(permutation[splits.group_indices.back()] % fold_count);
  }
  return splits;
}

// Each row's time, as a number.
absl::StatusOr<std::vector<double>> ReadTimes(const Frame& table, const RowSelection& rows,
                                              const std::string& name) {
  Warnings unused;
  ASSIGN_OR_RETURN(TypedColumn column, ColumnReader(table, rows, unused).ReadColumn(name));
  RETURN_IF_ERROR(RejectMissingValues(table, rows, column));
  if (column.feature.has_number()) return std::move(column.values);

  const std::vector<std::string> levels = ListLevels(column.feature);
  const std::vector<std::vector<double>> interpretations = ParseDates(levels);
  if (interpretations.size() == 1) {
    for (double& value : column.values) value = interpretations[0][static_cast<size_t>(value)];
    return std::move(column.values);
  }
  CellErrorCollector errors;
  for (size_t i = 0; i < rows.rows.size() && errors.empty() && interpretations.empty(); ++i) {
    const std::string& text = levels[static_cast<size_t>(column.values[i])];
    if (!ParseDates({&text, 1}).empty()) continue;
    errors.AddError(table.GetRowNumber(rows.rows[i]), name,
                    QuoteText(text) + " is not a date. Write it as 2024-01-31.");
  }
  if (errors.empty()) {
    errors.AddError(
        {}, name,
        absl::StrCat(interpretations.empty() ? "its dates have several formats."
                                             : "its dates read both day first and month first.",
                     " Write them all as 2024-01-31."));
  }
  return errors.status();
}

absl::StatusOr<Splits> SplitByTime(const Frame& table, const RowSelection& rows,
                                   const std::string& name, double latest) {
  ASSIGN_OR_RETURN(const std::vector<double> times, ReadTimes(table, rows, name));
  const std::vector<WeightedValue> weighted_values = SumWeightsByValue(times.data(), rows.weights);
  if (weighted_values.size() < 2) {
    return InvalidArgumentError("column ", QuoteText(name),
                                " has one value, so no rows are later than others.");
  }
  // Rows with equal times are not separated, and those with the maximum time are always scored.
  const double max_training_time = std::min(ComputeWeightedQuantile(weighted_values, 1 - latest),
                                            weighted_values[weighted_values.size() - 2].value);
  Splits splits{
      absl::StrCat("the latest rows by ", QuoteText(name), ", after training on the earlier"),
      1,
      {},
      {}};
  for (const double time : times)
    splits.fold_indices.push_back(time > max_training_time ? 0 : Splits::kNoFold);
  return splits;
}

}  // namespace

bool RequiresRetraining(const v1::EvaluateOptions& options) {
  return options.folds() != 0 || !options.group().empty() || !options.time().empty();
}

absl::StatusOr<Splits> SplitRows(const Frame& table, const RowSelection& rows,
                                 const v1::EvaluateOptions& options,
                                 const v1::TrainOptions& training) {
  if (!RequiresRetraining(options)) {
    return Splits{"every row, by the version as it is", 1, std::vector<int>(rows.rows.size()), {}};
  }
  if (!options.time().empty()) {
    return SplitByTime(table, rows, options.time(),
                       options.has_latest() ? options.latest() : kDefaultLatestFraction);
  }
  const int fold_count = options.folds() == 0 ? kDefaultFoldCount : options.folds();
  if (options.group().empty()) return SplitByFeatures(table, rows, fold_count, training);
  return SplitByGroup(table, rows, fold_count, options.group(), training.settings().seed());
}

}  // namespace minrisk
