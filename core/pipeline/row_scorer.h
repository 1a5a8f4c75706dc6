// The first half of the pipeline: frame -> encode -> log-scores -> calibrate -> posterior.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/base/errors.h"
#include "core/base/progress.h"
#include "core/models/model.h"
#include "core/schema/field.h"
#include "core/schema/rows.h"
#include "google/protobuf/map.h"

namespace minrisk {

using NumbersByName = google::protobuf::Map<std::string, double>;

// A request's priors in the order of `classes`, or empty if it has none. InvalidArgument if they
// are not a distribution over those classes.
absl::StatusOr<std::vector<double>> ReadPriors(const NumbersByName& priors_by_class,
                                               std::span<const std::string> classes);

// A model's results for a block of consecutive rows of a frame.
struct Predictions {
  size_t row_count() const { return flags.size(); }

  size_t first_row = 0;
  EncodedRows encoded_rows;
  absl::InlinedVector<uint32_t, 1> flags;  // Per row, its v1::Flag bits.
  Columns<double> posteriors;              // A column per class.
  Columns<double> novelty;                 // One column, or none if the model has no population.
};

// A model that is bound to the rows of a frame. Borrows both. Thread-safe.
class RowScorer {
 public:
  // Reads every feature but `unfetched_features`, which need a model with a population. Adds absent
  // columns and invalid cells to `errors`; the scorer must not be used in that case. `priors` are
  // from ReadPriors.
  RowScorer(const Model& model, const Frame& frame, std::vector<double> priors,
            std::vector<size_t> unfetched_features, CellErrorCollector& errors);

  // Reads every feature. InvalidArgument names an invalid prior or cell.
  static absl::StatusOr<RowScorer> BindFrame(const Model& model, const Frame& frame,
                                             const NumbersByName& priors_by_class = {});

  const Model& model() const { return *model_; }
  size_t row_count() const { return row_count_; }
  // One per feature of the model.
  std::span<const FieldValues> fields() const { return fields_; }
  // Empty if the model's own priors apply.
  std::span<const double> priors() const { return priors_; }

  // Passes the predictions for every row to `consume`, block by block, as ForEachBlock does.
  absl::Status ScoreRows(const Progress& progress,
                         absl::FunctionRef<void(const Predictions&)> consume) const;

  // Requires `row_count` to be at most kBlockRows.
  Predictions ScoreBlock(size_t first_row, size_t row_count) const;

  // As ScoreBlock, without the posteriors.
  Predictions EncodeBlock(size_t first_row, size_t row_count) const;

 private:
  const Model* model_;
  size_t row_count_;
  std::vector<double> priors_;
  std::vector<size_t> unfetched_features_;
  std::vector<FieldValues> fields_;
};

// The block size for operations that score each row many times, to keep cancellation latency low.
inline constexpr size_t kSmallBlockRows = 32;

// Calls `process(first_row, row_count)` for each block of up to `block_rows` rows, in parallel on
// the caller's TBB arena. Stops between blocks if `progress` returns an error.
absl::Status ForEachBlock(size_t row_count, size_t block_rows, const Progress& progress,
                          absl::FunctionRef<void(size_t, size_t)> process);

}  // namespace minrisk
