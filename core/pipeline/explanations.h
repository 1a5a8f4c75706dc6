// Decomposes each row's log-odds between two classes by feature.
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/pipeline/row_scorer.h"
#include "minrisk/v1/inference.pb.h"

namespace minrisk {

// The indices of the two classes whose log-odds are explained.
struct ClassContrast {
  size_t subject = 0;
  size_t versus = 0;
};

// Returns nothing if each row is to contrast its two most probable classes. InvalidArgument unless
// `contrast` is empty or names two classes of the model.
absl::StatusOr<std::optional<ClassContrast>> ReadContrast(const v1::Contrast& contrast,
                                                          const Model& model);

// The results for a block of consecutive rows of a frame. See v1::Explanation.
struct Explanations {
  Predictions predictions;
  std::vector<ClassContrast> contrasts;
  std::vector<double> base_log_odds;
  std::vector<double> log_odds;
  Columns<double> contributions;                  // A column per feature.
  std::vector<Columns<double>> responsibilities;  // Per class, a column per component.
};

// Passes the explanations of every row to `consume`, block by block, as ForEachBlock does.
absl::Status ExplainRows(const RowScorer& scorer, std::optional<ClassContrast> contrast,
                         const Progress& progress,
                         absl::FunctionRef<void(const Explanations&)> consume);

}  // namespace minrisk
