#pragma once

#include <cstdint>
#include <vector>

#include "core/pipeline/row_scorer.h"

namespace minrisk {

// The log-densities of a block of consecutive rows of a frame, in the features' original units.
struct Densities {
  Predictions predictions;  // Without posteriors.
  Columns<double> by_class;
  Columns<double> evidence;       // One column.
  std::vector<int32_t> clusters;  // From 1. Empty unless HasClusters.
};

// Whether the model is a single mixture, whose components are clusters.
bool HasClusters(const Model& model);

// Requires a model with densities, and `row_count` to be at most kBlockRows.
Densities ComputeDensities(const RowScorer& scorer, size_t first_row, size_t row_count);

}  // namespace minrisk
