#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/models/family.h"
#include "core/training/candidate_configs.h"
#include "core/training/metrics.h"
#include "core/training/policy_loss_evaluator.h"

namespace minrisk {

// The cross-validation result of one CandidateConfig.
struct CrossValidationResult {
  std::optional<v1::Calibration> calibration;
  // The remaining fields are computed after calibration.
  v1::Metrics metrics;
  RowMetrics row_metrics;
  std::vector<size_t> rows;  // For each of row_metrics, its row in the sample.
  std::optional<double> cost;
};

// Trains one CandidateConfig. Holds the scaled training set and the tuned hyperparameters.
class CandidateTrainer {
 public:
  // `metadata` has the classes, priors, good class and features. It and `sample` are in original
  // units.
  static absl::StatusOr<std::unique_ptr<CandidateTrainer>> CreateTrainer(
      const CandidateConfig& config, TrainingSet sample, const v1::Model& metadata,
      const v1::TrainOptions& options, const Progress& progress);

  // The sample, encoded as the model will encode rows.
  const TrainingSet& sample() const { return sample_; }

  // InvalidArgument if no row can be held out, or a fold cannot be fitted. The result has no cost
  // if `loss_evaluator` is null. Call at most once.
  absl::StatusOr<CrossValidationResult> CrossValidate(const PolicyLossEvaluator* loss_evaluator,
                                                      const Progress& progress);

  // Replaces the sample with its superset `full_sample` and keeps the hyperparameters. Requires
  // Scaling::kOriginalUnits.
  void SetFullTrainingSet(TrainingSet full_sample);

  // Fits the uncalibrated model to all rows of the sample.
  absl::StatusOr<v1::Model> FitModel(const Progress& progress) const;

 private:
  absl::Status ScaleNumericFeatures();
  // The log-scores of the held-out rows. Appends each one's index in the sample to `sample_rows`.
  absl::StatusOr<ScoredRows> ScoreOutOfFold(const Progress& progress,
                                            std::vector<size_t>& sample_rows);

  CandidateConfig config_;
  v1::TrainOptions options_;
  TrainingSet sample_;
  v1::Model metadata_;
  size_t good_class_ = 0;
  FitPlan plan_;
};

}  // namespace minrisk
