#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/analysis/evaluation_record.h"
#include "core/base/progress.h"
#include "core/frame/frame.h"
#include "core/models/model.h"
#include "core/pipeline/row_scorer.h"
#include "core/policy/policy.h"

namespace minrisk {

// Scores labeled rows of a table through the serving code path, and accumulates an
// EvaluationRecord. Borrows its arguments.
class ModelEvaluator {
 public:
  // The record uses the class indices of `reference`. `policy` may be null. `labels` has a class
  // for each table row to be scored, and `total_row_count` is the row count over all ScoreSplit
  // calls. `priors`, unless empty, replace those of each model.
  ModelEvaluator(const Frame& table, std::span<const int32_t> labels, const Model& reference,
                 const Policy* policy, const NumbersByName& priors, size_t total_row_count);

  // Scores `rows` and adds them to the record. `model` has the reference's classes, in any order.
  absl::Status ScoreSplit(const Model& model, const RowSelection& rows, const Progress& progress);

  EvaluationRecord TakeRecord() && { return std::move(record_); }

 private:
  const Frame& table_;
  std::span<const int32_t> labels_;
  const Model& reference_;
  const Policy* policy_;
  const NumbersByName& priors_;
  EvaluationRecord record_;
};

}  // namespace minrisk
