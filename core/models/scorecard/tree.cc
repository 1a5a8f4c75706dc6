#include "core/models/scorecard/tree.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace minrisk::scorecard {

CellValues TreeSplit::ComputeMembership(const FeatureBins& bins, double ramp) const {
  CellValues membership;
  for (size_t cell = 0; cell < bins.cells(); ++cell) {
    membership[cell] =
        (cell >= begin && cell < end) || (includes_missing && cell >= bins.ordered) ? 1 : 0;
  }
  const auto is_adjacent = [&](size_t special_bin) {
    return special_bin == end || special_bin + 1 == end;
  };
  if (!IsThresholdSplit(bins) || std::ranges::any_of(bins.special_bins, is_adjacent))
    return membership;
  const std::span<const double> fractions = std::span(bins.fractions).first(bins.ordered);
  const auto cut = fractions.begin() + static_cast<ptrdiff_t>(end);
  double below = std::accumulate(fractions.begin(), cut, 0.0);
  const double width = 4 * ramp * std::sqrt(below * std::accumulate(cut, fractions.end(), 0.0));
  for (size_t cell = 0; width > 0 && cell < fractions.size(); below -= fractions[cell++]) {
    membership[cell] = std::clamp(0.5 + (below - fractions[cell] / 2) / width, 0.0, 1.0);
  }
  return membership;
}

CellValues TreeSplit::ComputeCellValues(const FeatureBins& bins, double ramp) const {
  CellValues cells = ComputeMembership(bins, ramp);
  for (double& cell : std::span(cells).first(bins.cells())) {
    cell = values[0] + cell * (values[1] - values[0]);
  }
  return cells;
}

void AddTree(const Tree& tree, double weight, const BinnedSample& data, ScoreTables& tables) {
  tables.intercept[tree.label] += weight * tree.base;
  const size_t root = tree.root.feature;
  const FeatureBins& root_bins = data.features[root];
  const CellValues membership = tree.root.ComputeMembership(root_bins, tree.ramp);
  for (size_t side = 0; side < 2; ++side) {
    const TreeSplit& child = tree.children[side];
    const CellValues values = child.ComputeCellValues(data.features[child.feature], tree.ramp);
    CellValues weights;
    for (size_t cell = 0; cell < root_bins.cells(); ++cell) {
      weights[cell] = weight * (side == 1 ? membership[cell] : 1 - membership[cell]);
    }
    if (child.feature == root) {
      for (size_t bin = 0; bin < root_bins.size(); ++bin) {
        const CellIndex cell = root_bins.cell_of[bin];
        tables.main_effects[root][tree.label][bin] += weights[cell] * values[cell];
      }
      continue;
    }
    const FeaturePair pair = std::minmax(root, child.feature);
    const CellValues& by_row = root == pair.first ? weights : values;
    const CellValues& by_column = root == pair.first ? values : weights;
    const size_t rows = data.features[pair.first].cells();
    const size_t columns = data.features[pair.second].cells();
    Columns<double>& table =
        tables.pairs.try_emplace(pair, tables.intercept.size(), rows * columns).first->second;
    double* entry = table[tree.label];
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = 0; column < columns; ++column)
        *entry++ += by_row[row] * by_column[column];
    }
  }
}

}  // namespace minrisk::scorecard
