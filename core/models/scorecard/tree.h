// Trees of depth two. Each child of the root involves two features, so it maps exactly to a table.
#pragma once

#include <array>
#include <cstddef>

#include "core/models/scorecard/bins.h"
#include "core/models/scorecard/tables.h"

namespace minrisk::scorecard {

// A value for each of a feature's cells.
using CellValues = std::array<double, kMaxCells>;

// Partitions a feature's cells. Side 1 is the range [begin, end), which starts at 0 for a numeric
// feature, and side 0 is the rest.
struct TreeSplit {
  size_t feature = 0;
  size_t begin = 0;
  size_t end = 0;
  // Whether a numeric feature's missing values are also on side 1.
  bool includes_missing = false;
  // The log-score that each side adds.
  std::array<double, 2> values{};
  // About twice the loss reduction of a full Newton step.
  double gain = 0;

  // Whether it splits between two numeric values, rather than only separating the missing values.
  bool IsThresholdSplit(const FeatureBins& bins) const { return end > 0 && end < bins.ordered; }

  // Returns each cell's membership in side 1, from 0 to 1. A threshold estimate is uncertain, so it
  // is smoothed to a ramp, except next to a special value. At the median, the ramp spans the
  // fraction `ramp` of the rows on either side; it is narrower in the tails.
  CellValues ComputeMembership(const FeatureBins& bins, double ramp) const;

  // Returns each cell's contribution to the log-score.
  CellValues ComputeCellValues(const FeatureBins& bins, double ramp) const;
};

// Adds to the log-score of class `label` its `base`, and each child's values weighted by the row's
// membership in that side of the root. A child that does not split has the root's feature.
//
// Each child's term satisfies the constraints by itself, so every table that sums trees does too.
struct Tree {
  size_t label = 0;
  double ramp = 0;
  double base = 0;
  TreeSplit root;
  std::array<TreeSplit, 2> children;
};

// Adds `weight` times the tree to the tables.
void AddTree(const Tree& tree, double weight, const BinnedSample& data, ScoreTables& tables);

}  // namespace minrisk::scorecard
