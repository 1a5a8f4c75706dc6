#include "core/analysis/model_evaluator.h"

#include <algorithm>

#include "core/base/status_macros.h"
#include "core/pipeline/pipeline.h"

namespace minrisk {

ModelEvaluator::ModelEvaluator(const Frame& table, std::span<const int32_t> labels,
                               const Model& reference, const Policy* policy,
                               const NumbersByName& priors, size_t total_row_count)
    : table_(table), labels_(labels), reference_(reference), policy_(policy), priors_(priors) {
  record_.rows.good_class = reference.good_class();
  record_.rows.ResizeRows(total_row_count);
  if (policy == nullptr) return;
  record_.decisions.resize(total_row_count);
  record_.constant_action_losses.resize(policy->actions().size());
}

absl::Status ModelEvaluator::ScoreSplit(const Model& model, const RowSelection& rows,
                                        const Progress& progress) {
  std::vector<std::string> column_names = model.layout().ListFeatureNames();
  if (policy_ != nullptr) column_names.append_range(policy_->fields());
  ASSIGN_OR_RETURN(const Frame frame, table_.SelectRows(column_names, rows.rows));
  std::vector<size_t> class_indices;  // Per class of the reference, its index in `model`.
  for (const std::string& name : reference_.classes()) {
    class_indices.push_back(std::ranges::find(model.classes(), name) - model.classes().begin());
  }
  RowMetrics& metrics = record_.rows;
  const size_t offset = metrics.size();
  for (const size_t row : rows.rows) metrics.labels.push_back(labels_[row]);
  metrics.weights.append_range(rows.weights);
  const auto record_predictions = [&](const Predictions& predictions) {
    auto posteriors =
        Columns<double>::CreateUninitialized(class_indices.size(), predictions.row_count());
    for (size_t c = 0; c < class_indices.size(); ++c) {
      std::copy_n(predictions.posteriors[class_indices[c]], posteriors.rows(), posteriors[c]);
    }
    metrics.SetPosteriors(posteriors, offset + predictions.first_row);
  };
  if (policy_ == nullptr) {
    ASSIGN_OR_RETURN(const RowScorer scorer, RowScorer::BindFrame(model, frame, priors_));
    return scorer.ScoreRows(progress, record_predictions);
  }

  ASSIGN_OR_RETURN(const Pipeline compiled, CompilePipeline(model, *policy_));
  ASSIGN_OR_RETURN(
      const BoundPipeline pipeline,
      BoundPipeline::BindFrame(compiled, frame, {.priors = priors_, .allow_empty_rows = true}));
  const auto get_realized_loss = [&](size_t action, size_t row) {
    return pipeline.selector().GetLoss(action, class_indices[metrics.labels[offset + row]], row);
  };
  for (size_t row = 0; row < frame.row_count(); ++row) {
    for (size_t action = 0; action < record_.constant_action_losses.size(); ++action) {
      record_.constant_action_losses[action] += rows.weights[row] * get_realized_loss(action, row);
    }
  }
  return pipeline.DecideRows(progress, [&](const Decisions& decisions) {
    record_predictions(decisions.predictions);
    for (size_t i = 0; i < decisions.predictions.row_count(); ++i) {
      const size_t row = decisions.predictions.first_row + i;
      const int32_t action = decisions.selected.actions[i];
      record_.decisions[offset + row] = {
          .action = action,
          .favorable = std::cmp_equal(action, pipeline.selector().FindFavorableAction(row)),
          .flagged = decisions.predictions.flags[i] != 0,
          .expected_loss = decisions.selected.risks[action][i],
          .realized_loss = get_realized_loss(action, row),
      };
    }
  });
}

}  // namespace minrisk
