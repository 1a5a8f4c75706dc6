#pragma once

#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/schema/training_set.h"
#include "core/training/candidate_trainer.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

// The distribution of P(bad) that `model` will assign to new rows distributed like its training set
// `sample`. `cv_result` is the cross-validation of `validation_rows` of that set.
//
// In-sample scores are overconfident, so each row uses its out-of-fold score. But if many rows have
// the same score, as in a model with a few categorical features, new rows will get exactly that
// score too, while out-of-fold scores vary around it. Those rows use the in-sample score.
absl::StatusOr<v1::FeatureProfile> ProfileScores(const v1::Model& model, const TrainingSet& sample,
                                                 const RowSelection& validation_rows,
                                                 const CrossValidationResult& cv_result,
                                                 const Progress& progress);

}  // namespace minrisk
