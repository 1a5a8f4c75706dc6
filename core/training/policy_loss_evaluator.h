#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/policy/action_selector.h"
#include "core/schema/training_table.h"
#include "core/training/metrics.h"

namespace minrisk {

// Computes a policy's loss on out-of-fold posteriors. Uses the table's original rows, since a loss
// may depend on a field that the training set lacks.
class PolicyLossEvaluator {
 public:
  // `validation_rows` are the training-set rows that are cross-validated. InvalidArgument names an
  // error in the policy, or in a field that it needs.
  static absl::StatusOr<std::unique_ptr<const PolicyLossEvaluator>> CreateEvaluator(
      const Frame& table, const TrainingTable& training_table, const RowSelection& validation_rows,
      const v1::Policy& losses);

  // The mean realized loss of the posteriors `scored`. `validation_rows` has each posterior's
  // validation row index.
  double ComputeMeanLoss(const ScoredRows& scored, std::span<const size_t> validation_rows) const;

 private:
  Policy policy_;
  CompiledPolicy compiled_policy_;
  Frame frame_;
  std::optional<ActionSelector> selector_;
  size_t validation_row_count_ = 0;
  // Per table row that was merged into a validation row: that row's index, and the table row's
  // fraction of its weight.
  std::vector<size_t> validation_indices_;
  std::vector<double> weight_fractions_;
  std::vector<int32_t> labels_;
  std::vector<uint32_t> flags_;  // The encoder's flags, which are the same for every family.
};

}  // namespace minrisk
