#pragma once

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/frame/frame.h"
#include "core/schema/training_table.h"
#include "minrisk/v1/model.pb.h"
#include "minrisk/v1/options.pb.h"

namespace minrisk {

// InvalidArgument if `options` are invalid for any table: an unknown family, a setting that is out
// of range or unsupported by the family, a column with two roles. Reads no data.
absl::Status CheckTrainOptions(const v1::TrainOptions& options);

// Trains a model that Model::Load accepts. Runs in parallel on the caller's TBB arena. Row order,
// column order and the number of threads do not change any bit of the result. InvalidArgument names
// the invalid option, column or cell. A table that is moved in is freed as it is read.
absl::StatusOr<v1::Model> TrainModel(Frame table, const v1::TrainOptions& options,
                                     const Progress& progress = {});

// The same, for rows of `table` that are read already.
absl::StatusOr<v1::Model> TrainModel(const Frame& table, TrainingTable training_table,
                                     const v1::TrainOptions& options, const Progress& progress);

}  // namespace minrisk
