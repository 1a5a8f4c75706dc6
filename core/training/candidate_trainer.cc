#include "core/training/candidate_trainer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/base/parallel.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/models/calibration.h"
#include "core/models/folds.h"
#include "core/models/model.h"
#include "core/models/scorer.h"
#include "core/schema/number_map.h"

namespace minrisk {
namespace {

constexpr int kFoldCount = 5;

// Writes the log-scores of `rows` to `scores`, starting at `first_row`.
absl::Status WriteLogScores(const Scorer& scorer, const EncodedRows& rows, size_t first_row,
                            const Progress& progress, Columns<double>& scores) {
  return ParallelFor(rows.block_count(), [&](size_t b) {
    RETURN_IF_ERROR(progress.MakeStep(b, rows.block_count()).ReportFraction(0));
    const RowBlock block = rows.block(b);
    Columns<double> block_scores(scores.count(), block.size());
    scorer.AddLogScores(block, block_scores.view());
    for (size_t c = 0; c < scores.count(); ++c) {
      std::copy_n(block_scores[c], block.size(), scores[c] + first_row + b * kBlockRows);
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<std::unique_ptr<CandidateTrainer>> CandidateTrainer::CreateTrainer(
    const CandidateConfig& config, TrainingSet sample, const v1::Model& metadata,
    const v1::TrainOptions& options, const Progress& progress) {
  auto trainer = std::make_unique<CandidateTrainer>();
  trainer->config_ = config;
  trainer->sample_ = std::move(sample);
  trainer->metadata_ = metadata;
  trainer->metadata_.set_family(config.family->name);
  trainer->options_ = options;
  trainer->options_.mutable_settings()->MergeFrom(config.overrides);
  ASSIGN_OR_RETURN(trainer->good_class_, FindGoodClass(metadata));
  if (config.scaling != Scaling::kOriginalUnits) RETURN_IF_ERROR(trainer->ScaleNumericFeatures());
  const FitInput task{trainer->sample_, trainer->options_, trainer->metadata_,
                      trainer->good_class_};
  ASSIGN_OR_RETURN(trainer->plan_, config.family->make_plan(task, progress));
  return trainer;
}

absl::Status CandidateTrainer::ScaleNumericFeatures() {
  const auto fit_map = config_.scaling == Scaling::kStandard ? FitStandardization : FitNormalScores;
  return ParallelFor(sample_.layout.features.size(), [&](size_t f) {
    const int column = sample_.layout.features[f].numeric_index;
    if (column == FeatureLayout::kNone) return absl::OkStatus();
    double* const cells = sample_.rows.numbers[column];
    v1::NumberFeature& serialized =
        *metadata_.mutable_features(static_cast<int>(f))->mutable_number();
    serialized = fit_map(cells, sample_.weights);
    ASSIGN_OR_RETURN(const NumberMap map, NumberMap::LoadFromProto(serialized));
    map.EncodeValues({cells, sample_.size()}, cells);
    return absl::OkStatus();
  });
}

absl::StatusOr<ScoredRows> CandidateTrainer::ScoreOutOfFold(const Progress& progress,
                                                            std::vector<size_t>& sample_rows) {
  const Folds folds(sample_, kFoldCount, options_.settings().seed());
  const RowSelection candidates = SelectScoredRows(sample_, options_.settings().seed());
  ScoredRows scored;
  std::vector<size_t> candidate_indices;
  // Fold f has the scored rows in [fold_offsets[f], fold_offsets[f + 1]).
  std::vector<size_t> fold_offsets = {0};
  for (int fold = 0; fold < kFoldCount; ++fold) {
    const RowSelection held_out = folds.SelectHeldOutRows(fold, candidates);
    for (const size_t index : held_out.rows) {
      candidate_indices.push_back(index);
      sample_rows.push_back(candidates.rows[index]);
      scored.labels.push_back(sample_.labels[sample_rows.back()]);
    }
    scored.weights.append_range(held_out.weights);
    fold_offsets.push_back(scored.size());
  }
  // Calibration needs two more matrices, once the folds' fits are freed.
  const size_t matrix_bytes = sample_.class_count * scored.size() * sizeof(double);
  RETURN_IF_ERROR(progress.CheckMemory(matrix_bytes +
                                       std::max(CountConcurrentTasks(kFoldCount) * plan_.fit_bytes,
                                                config_.calibrate ? 2 * matrix_bytes : 0)));
  scored.values = Columns<double>(sample_.class_count, scored.size());
  if (const Columns<double> scores = std::exchange(plan_.out_of_fold, {}); scores.rows() > 0) {
    for (size_t c = 0; c < sample_.class_count; ++c) {
      std::ranges::transform(candidate_indices, scored.values[c],
                             [&](size_t index) { return scores[c][index]; });
    }
    return scored;
  }
  RETURN_IF_ERROR(ParallelFor(kFoldCount, [&](size_t fold) {
    const auto held_out =
        std::span(sample_rows)
            .subspan(fold_offsets[fold], fold_offsets[fold + 1] - fold_offsets[fold]);
    if (held_out.empty()) return absl::OkStatus();
    const Progress step = progress.MakeStep(fold, kFoldCount);
    // Every fold uses the priors of the full sample, so that its scores are on the model's scale.
    v1::Model model = metadata_;
    const TrainingSet training =
        sample_.SelectSubset(folds.SelectTrainingRows(static_cast<int>(fold)));
    RETURN_IF_ERROR(plan_.fit(training, step.MakeSubrange(0, 0.5), model));
    ASSIGN_OR_RETURN(const auto scorer, LoadScorer(model, sample_.layout));
    return WriteLogScores(*scorer, sample_.rows.GatherRows(held_out), fold_offsets[fold],
                          step.MakeSubrange(0.5, 1), scored.values);
  }));
  return scored;
}

absl::StatusOr<CrossValidationResult> CandidateTrainer::CrossValidate(
    const PolicyLossEvaluator* loss_evaluator, const Progress& progress) {
  CrossValidationResult result;
  ASSIGN_OR_RETURN(ScoredRows scored, ScoreOutOfFold(progress, result.rows));
  if (scored.size() == 0)
    return InvalidArgumentError("no class has two different rows, so none can be held out.");
  const std::span<const double> priors = AsSpan(metadata_.priors());
  if (config_.calibrate) {
    result.calibration = FitCalibration(scored, priors);
    ApplyCalibration(*result.calibration, scored.values.view());
  }
  NormalizeScores(scored.values.view(), priors, {});
  result.row_metrics = ComputeRowMetrics(scored, good_class_);
  result.metrics = ComputeMetrics(result.row_metrics);
  if (loss_evaluator != nullptr) result.cost = loss_evaluator->ComputeMeanLoss(scored, result.rows);
  return result;
}

void CandidateTrainer::SetFullTrainingSet(TrainingSet full_sample) {
  sample_ = std::move(full_sample);
  plan_.out_of_fold = {};
}

absl::StatusOr<v1::Model> CandidateTrainer::FitModel(const Progress& progress) const {
  RETURN_IF_ERROR(progress.CheckMemory(plan_.fit_bytes));
  v1::Model model = metadata_;
  model.mutable_training()->mutable_notes()->Add(plan_.summary_messages.begin(),
                                                 plan_.summary_messages.end());
  RETURN_IF_ERROR(plan_.fit(sample_, progress, model));
  return model;
}

}  // namespace minrisk
