#pragma once

#include <cstdint>
#include <vector>

#include "core/models/calibration.h"
#include "minrisk/v1/evaluation.pb.h"

namespace minrisk {

// Per-row inputs of the metrics. The size per row does not depend on the number of classes.
struct RowMetrics {
  // Resizes the vectors that SetPosteriors writes to `row_count` elements.
  void ResizeRows(size_t row_count);

  // Writes the rows from `first` on, whose labels must be set. `posteriors` has a column per class.
  // Threads may write different rows.
  void SetPosteriors(const Columns<double>& posteriors, size_t first);

  size_t size() const { return labels.size(); }

  size_t good_class = 0;
  std::vector<int32_t> labels;
  std::vector<double> weights;
  // The probability of not being in the good class.
  std::vector<double> bad_probabilities;
  // Each row's term in a metric. The metric is their weighted mean.
  std::vector<double> log_losses;
  std::vector<double> brier_scores;
  std::vector<double> accuracies;
};

RowMetrics ComputeRowMetrics(const ScoredRows& posteriors, size_t good_class);

// Terms whose weighted mean is the AUC, and which vary as each row's influence on it does (DeLong's
// method). Empty if the rows are all good or all bad.
std::vector<double> ComputeAucTerms(const RowMetrics& rows);

double ComputeWeightedMean(const std::vector<double>& terms, const std::vector<double>& weights);

// Requires at least one row.
v1::Metrics ComputeMetrics(const RowMetrics& rows);

}  // namespace minrisk
