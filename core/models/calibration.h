// Calibration, affine in the log-scores: s_c becomes slope * s_c + offset_c.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "core/base/columns.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

// Labelled, weighted rows with a column per class: of log-scores, or of posteriors.
struct ScoredRows {
  Columns<double> values;
  std::vector<int32_t> labels;
  std::vector<double> weights;

  size_t size() const { return labels.size(); }
};

// Returns the calibration that minimizes the log loss of out-of-fold `scores`, regularized toward
// the identity with the weight of a few rows. The slope is never negative.
v1::Calibration FitCalibration(const ScoredRows& scores, std::span<const double> priors);

absl::Status CheckCalibration(const v1::Calibration& calibration, size_t classes);

void ApplyCalibration(const v1::Calibration& calibration, ColumnsView<double> scores);

// Converts `scores` to posteriors, as Model::ComputePosteriors does. `flags` may be empty.
void NormalizeScores(ColumnsView<double> scores, std::span<const double> priors,
                     std::span<uint32_t> flags);

}  // namespace minrisk
