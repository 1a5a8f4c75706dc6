// Splits a table's labeled rows into training rows and scored rows.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame/frame.h"
#include "core/schema/training_set.h"
#include "minrisk/v1/evaluation.pb.h"
#include "minrisk/v1/options.pb.h"

namespace minrisk {

// Fold f scores the rows for which GetHeldOutFraction(f, i) is above 0, and trains on the rest.
struct Splits {
  // Mark a row that every fold holds out fractionally, and a row that no fold holds out.
  static constexpr int kEveryFold = -1;
  static constexpr int kNoFold = -2;

  std::string method;
  int fold_count = 1;
  std::vector<int> fold_indices;  // Per selected row.
  // Per selected row, its group's index, if rows are grouped.
  std::vector<size_t> group_indices;

  double GetHeldOutFraction(int fold, size_t i) const {
    if (fold_indices[i] == kEveryFold) return 1.0 / fold_count;
    return fold_indices[i] == fold ? 1 : 0;
  }
};

// Whether `options` require retraining the model.
bool RequiresRetraining(const v1::EvaluateOptions& options);

// Splits `rows` according to `options`. `training` defines the features, so that rows with equal
// features are in one fold. InvalidArgument names an invalid cell of the group or time column.
absl::StatusOr<Splits> SplitRows(const Frame& table, const RowSelection& rows,
                                 const v1::EvaluateOptions& options,
                                 const v1::TrainOptions& training);

}  // namespace minrisk
