// The one path from rows to decisions. Serving, evaluation, replay and the challenger all take it.
//
//   Frame -> encode -> log-scores -> calibrate -> posterior        RowScorer       Predictions
//         -> risk per action -> action -> reasons, source values   ActionSelector  Decisions
//
// As with a prepared statement, a model and a policy are compiled, bound to a frame, and executed.
// Results come in blocks, so no caller holds a copy of a whole batch's.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/pipeline/row_scorer.h"
#include "core/policy/action_selector.h"
#include "core/policy/reasons.h"
#include "core/policy/sources.h"

namespace minrisk {

// Borrows the model and the policy.
struct Pipeline {
  const Model* model = nullptr;
  CompiledPolicy policy;
};

// FailedPrecondition if the model has no label. InvalidArgument if the classes differ.
absl::StatusOr<Pipeline> CompilePipeline(const Model& model, const Policy& policy);

struct DecideOptions {
  const NumbersByName& priors;  // Empty for the model's own.
  std::vector<std::string> unfetched_sources{};
  bool with_reasons = false;
  // Whether a row with no usable feature value is decided on the prior alone, or is an error.
  bool allow_empty_rows = false;
};

// The results for a block of consecutive rows of a frame.
struct Decisions {
  Predictions predictions;
  SelectedActions selected;
  std::vector<RowReasons> reasons;                 // Per row. Empty unless requested.
  std::vector<std::vector<double>> source_values;  // Per unfetched source, then per row.
};

// A pipeline that is bound to a frame whose cells are all valid. Borrows both. Thread-safe.
class BoundPipeline {
 public:
  // InvalidArgument names an invalid cell, prior or source.
  static absl::StatusOr<BoundPipeline> BindFrame(const Pipeline& pipeline, const Frame& frame,
                                                 const DecideOptions& options);

  const RowScorer& scorer() const { return scorer_; }
  const ActionSelector& selector() const { return selector_; }
  std::span<const UnfetchedSource> unfetched_sources() const { return unfetched_sources_; }
  bool with_reasons() const { return with_reasons_; }

  // Passes the decisions for every row to `consume`, block by block, as ForEachBlock does.
  absl::Status DecideRows(const Progress& progress,
                          absl::FunctionRef<void(const Decisions&)> consume) const;

 private:
  BoundPipeline(const Pipeline& pipeline, const Frame& frame, std::vector<double> priors,
                std::vector<UnfetchedSource> unfetched_sources, CellErrorCollector& errors);

  Decisions DecideBlock(size_t first_row, size_t row_count) const;

  std::vector<UnfetchedSource> unfetched_sources_;
  RowScorer scorer_;
  ActionSelector selector_;
  bool with_reasons_ = false;
};

}  // namespace minrisk
