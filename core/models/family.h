// The interface between a model family and training.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/errors.h"
#include "core/base/progress.h"
#include "core/schema/training_set.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

// The data and options to fit. Must outlive the family's FitPlan.
struct FitInput {
  const TrainingSet& sample;
  const v1::TrainOptions& options;
  // The model metadata: classes and features.
  const v1::Model& metadata;
  // The index of the class that a high score indicates.
  size_t good_class = 0;
};

// A family with fixed hyperparameters (components, widths), ready to fit the training set or a
// subset of it.
struct FitPlan {
  // Sets the parameters of `model`, which has its classes and priors. Every class has rows.
  std::function<absl::Status(const TrainingSet& sample, const Progress& progress, v1::Model& model)>
      fit;
  // Descriptions of the hyperparameters, for the training summary.
  std::vector<std::string> summary_messages;
  // Set by a family that cross-validates its hyperparameters: a column of out-of-fold log-scores
  // per class, for the rows of SelectScoredRows(sample, seed). Training then fits no folds.
  Columns<double> out_of_fold;
  // The estimated peak memory that `fit` needs for parameters, unless it checks that itself.
  size_t fit_bytes = 0;
};

struct Family {
  std::string name;
  // The fields of v1::Settings that the family reads, besides those common to all families.
  std::vector<std::string> settings;
  absl::StatusOr<FitPlan> (*make_plan)(const FitInput& input, const Progress& progress) = nullptr;
  // The family takes numeric features in original units and fits probabilities directly, so it gets
  // no scaling, transform or calibration.
  bool skips_preprocessing = false;
  // The family models a density, and so can be fitted to unlabeled rows.
  bool has_density = true;
  // The family accepts text columns.
  bool supports_text = false;
  // Its models contain their training rows.
  bool stores_rows = false;
  // Returns overrides of `user_settings` that cross-validation should evaluate besides the
  // defaults. May be null.
  std::vector<v1::Settings> (*list_alternatives)(const TrainingSet& sample,
                                                 const v1::Settings& user_settings) = nullptr;
};

// Prepends the class `name` to an InvalidArgument `status`.
inline absl::Status PrependClassName(const std::string& name, const absl::Status& status) {
  return absl::IsInvalidArgument(status) ? PrependLocation("class " + QuoteText(name), status)
                                         : status;
}

}  // namespace minrisk
