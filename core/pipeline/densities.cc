#include "core/pipeline/densities.h"

#include <cmath>
#include <limits>
#include <vector>

#include "core/base/spans.h"
#include "core/kernels/softmax.h"
#include "core/models/scorer.h"
#include "core/schema/encoder.h"
#include "minrisk/v1/inference.pb.h"

namespace minrisk {
namespace {

// Returns the log of the encoding's Jacobian determinant at each of `rows`.
std::vector<double> ComputeLogJacobians(const Model& model, const EncodedRows& rows) {
  std::vector<double> logs(rows.size());
  for (size_t f = 0; f < model.layout().features.size(); ++f) {
    const int column = model.layout().features[f].numeric_index;
    if (column == FeatureLayout::kNone) continue;
    model.encoder().map(f).AddLogSlopes({rows.numbers[column], rows.size()}, logs.data());
  }
  return logs;
}

std::vector<int32_t> AssignClusters(const Density& mixture, const RowBlock& rows) {
  const Columns<double> responsibilities = mixture.ComputeResponsibilities(rows);
  std::vector<int32_t> clusters(rows.size(), 1);
  for (size_t k = 1; k < responsibilities.count(); ++k) {
    for (size_t i = 0; i < rows.size(); ++i) {
      if (responsibilities[k][i] > responsibilities[clusters[i] - 1][i])
        clusters[i] = static_cast<int32_t>(k + 1);
    }
  }
  return clusters;
}

}  // namespace

bool HasClusters(const Model& model) {
  const auto densities = model.scorer().densities();
  return densities.size() == 1 && densities[0]->is_mixture();
}

Densities ComputeDensities(const RowScorer& scorer, size_t first_row, size_t row_count) {
  const Model& model = scorer.model();
  Densities densities;
  Predictions& predictions = densities.predictions = scorer.EncodeBlock(first_row, row_count);
  const RowBlock rows = predictions.encoded_rows.block(0);
  densities.by_class = model.scorer().ComputeLogDensities(rows);
  densities.evidence = {1, row_count};
  const std::vector<double> jacobians = ComputeLogJacobians(model, predictions.encoded_rows);
  Columns<double> joint(densities.by_class.count(), rows.size());
  for (size_t c = 0; c < joint.count(); ++c) {
    const double log_prior = std::log(AsSpan(model.metadata().priors())[c]);
    for (size_t i = 0; i < rows.size(); ++i) {
      double& log_density = densities.by_class[c][i];
      // Only an overflow far from all data produces NaN.
      log_density = std::fmax(log_density + jacobians[i], -std::numeric_limits<double>::infinity());
      joint[c][i] = log_prior + log_density;
    }
  }
  AddLogTotals(joint.view(0, rows.size()), densities.evidence[0]);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (std::isinf(densities.evidence[0][i])) predictions.flags[i] |= v1::FLAG_ZERO_DENSITY;
  }
  if (HasClusters(model)) densities.clusters = AssignClusters(*model.scorer().densities()[0], rows);
  return densities;
}

}  // namespace minrisk
