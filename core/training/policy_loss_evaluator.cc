#include "core/training/policy_loss_evaluator.h"

#include <algorithm>
#include <numeric>

#include "core/base/status_macros.h"

namespace minrisk {

absl::StatusOr<std::unique_ptr<const PolicyLossEvaluator>> PolicyLossEvaluator::CreateEvaluator(
    const Frame& table, const TrainingTable& training_table, const RowSelection& validation_rows,
    const v1::Policy& losses) {
  auto evaluator = std::make_unique<PolicyLossEvaluator>();
  ASSIGN_OR_RETURN(evaluator->policy_, Policy::Load(losses));
  evaluator->validation_row_count_ = validation_rows.rows.size();
  std::vector<size_t> rows;
  for (size_t i = 0; i < training_table.merged_indices.size(); ++i) {
    const size_t merged = training_table.merged_indices[i];
    const auto found = std::ranges::lower_bound(validation_rows.rows, merged);
    if (found == validation_rows.rows.end() || *found != merged) continue;
    rows.push_back(training_table.labeled.rows[i]);
    evaluator->validation_indices_.push_back(found - validation_rows.rows.begin());
    evaluator->weight_fractions_.push_back(training_table.labeled.weights[i] /
                                           training_table.training_set.weights[merged]);
    evaluator->labels_.push_back(training_table.training_set.labels[merged]);
  }
  ASSIGN_OR_RETURN(evaluator->compiled_policy_,
                   CompilePolicy(evaluator->policy_, training_table.classes));
  std::vector<std::string> column_names = training_table.training_set.layout.ListFeatureNames();
  column_names.append_range(evaluator->policy_.fields());
  ASSIGN_OR_RETURN(evaluator->frame_, table.SelectRows(column_names, rows));
  ASSIGN_OR_RETURN(const Encoder encoder, Encoder::LoadFromProto(training_table.features));
  CellErrorCollector errors;
  evaluator->selector_.emplace(evaluator->compiled_policy_, evaluator->frame_, errors);
  const std::vector<FieldValues> fields = encoder.ReadFields(evaluator->frame_, {}, errors);
  RETURN_IF_ERROR(errors.status());
  evaluator->flags_.resize(rows.size());
  encoder.EncodeRows(fields, 0, evaluator->flags_);
  return evaluator;
}

double PolicyLossEvaluator::ComputeMeanLoss(const ScoredRows& scored,
                                            std::span<const size_t> validation_rows) const {
  // A row that is split over the folds has a posterior from each.
  std::vector<std::vector<size_t>> scored_indices(validation_row_count_);
  std::vector<double> weights(validation_row_count_);
  for (size_t i = 0; i < scored.size(); ++i) {
    scored_indices[validation_rows[i]].push_back(i);
    weights[validation_rows[i]] += scored.weights[i];
  }
  std::vector<double> terms;
  for (size_t i = 0; i < validation_indices_.size(); ++i) {
    const size_t row = validation_indices_[i];
    if (scored_indices[row].empty()) continue;
    Columns<double> posterior(scored.values.count(), 1);
    for (const size_t index : scored_indices[row]) {
      for (size_t c = 0; c < posterior.count(); ++c) {
        posterior[c][0] += scored.weights[index] / weights[row] * scored.values[c][index];
      }
    }
    const int32_t action = selector_->SelectActions(posterior, i, {&flags_[i], 1}).actions[0];
    terms.push_back(weight_fractions_[i] * weights[row] *
                    selector_->GetLoss(action, labels_[i], i));
  }
  std::ranges::sort(terms);  // So that the rows' order cannot change the rounding.
  return std::accumulate(terms.begin(), terms.end(), 0.0) /
         std::accumulate(weights.begin(), weights.end(), 0.0);
}

}  // namespace minrisk
