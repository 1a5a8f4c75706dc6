// A model's per-row results on labeled rows, and the metrics computed from them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/schema/column_reader.h"
#include "core/training/metrics.h"
#include "minrisk/v1/evaluation.pb.h"

namespace minrisk {

// One row's decision under a policy.
struct RowDecision {
  int32_t action = 0;
  bool favorable = false;
  bool flagged = false;
  double expected_loss = 0;
  double realized_loss = 0;
};

struct EvaluationRecord {
  RowMetrics rows;

  // The remaining fields are empty without a policy.
  std::vector<RowDecision> decisions;
  // Per action, the weighted total loss if every row were assigned that action.
  std::vector<double> constant_action_losses;
};

// Requires decisions.
v1::Outcomes SumOutcomes(const EvaluationRecord& record, std::span<const std::string> actions,
                         std::span<const std::string> classes);

// The metrics per level of `column`, or per quintile if it has many numeric values. `column` has a
// value for each row of `record`. The pooled level and the levels after the 50 most frequent form
// one group.
std::vector<v1::AuditGroup> ComputeAuditGroups(const EvaluationRecord& record,
                                               const TypedColumn& column);

// The metrics of `first` minus those of `second`, on the same rows. The confidence intervals treat
// groups as independent if `group_indices` is not empty, and otherwise rows.
std::vector<v1::Difference> CompareEvaluations(const EvaluationRecord& first,
                                               const EvaluationRecord& second,
                                               std::span<const size_t> group_indices);

}  // namespace minrisk
