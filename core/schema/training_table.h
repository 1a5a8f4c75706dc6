#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/frame/frame.h"
#include "core/schema/column_reader.h"
#include "core/schema/encoder.h"
#include "core/schema/training_set.h"
#include "minrisk/v1/options.pb.h"

namespace minrisk {

inline constexpr size_t kMaxClasses = 1000;

// A user's table after type inference and encoding.
struct TrainingTable {
  // Sorted.
  std::vector<std::string> classes;
  // Sorted by case-folded name. Numbers are still in original units, here and in `training_set`.
  Features features;
  TrainingSet training_set;
  Warnings warnings;
  std::vector<std::string> identifiers;  // The columns that were excluded as identifiers.
  // The rows that have a label, and for each the index of its merged row in `training_set`.
  RowSelection labeled;
  std::vector<size_t> merged_indices;
};

// Called, on any thread, with the name of a feature column that will not be read again.
using ReleaseColumnCallback = std::function<void(const std::string& name)>;

// Reads the selected rows. InvalidArgument names an absent column or an invalid cell, or says why
// there is no usable feature. If `release_column` frees columns, no cell is in memory twice.
absl::StatusOr<TrainingTable> ReadTrainingTable(
    const Frame& table, RowSelection selection, const v1::TrainOptions& options,
    const Progress& progress, const ReleaseColumnCallback& release_column = nullptr);

// Reads each row's weight from the column `name`, or 1 if `name` is empty. Omits rows of weight 0.
absl::StatusOr<RowSelection> ReadWeights(const Frame& table, const std::string& name);

}  // namespace minrisk
