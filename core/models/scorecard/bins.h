// A training set with every feature discretized into bins.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/models/scorecard/lookup.h"
#include "core/schema/training_set.h"

namespace minrisk::scorecard {

// The index by which trees and pair tables address a bin. Each bin has its own cell, except that
// the rarer levels of a categorical feature share one, which keeps pair tables small.
using CellIndex = uint8_t;
inline constexpr size_t kMaxCells = 256;

struct FeatureBins {
  std::vector<double> edges;
  // The count of leading ordered bins: all but the missing bin if numeric, and 0 if categorical.
  size_t ordered = 0;
  // The ordered bins that hold one heavily repeated value, such as a sentinel for "not applicable".
  std::vector<size_t> special_bins;
  // Each bin's fraction of the rows, excluding those in the unknown bin.
  std::vector<double> fractions;
  // The cell of each bin. The last entry maps the unknown bin to the last cell.
  std::vector<CellIndex> cell_of;

  size_t size() const { return fractions.size(); }
  size_t cells() const { return size_t{cell_of.back()} + 1; }
};

struct BinnedSample {
  const TrainingSet& sample;
  std::vector<FeatureBins> features;
  // A column per feature.
  Columns<BinIndex> bins;
  Columns<CellIndex> cells;
};

// A row subset of a BinnedSample, in the same bins. If they are all of its rows, nothing is copied.
class BinnedSubsample {
 public:
  // Borrows `parent`.
  BinnedSubsample(const BinnedSample& parent, const RowSelection& selection);
  BinnedSubsample(const BinnedSubsample&) = delete;
  BinnedSubsample& operator=(const BinnedSubsample&) = delete;

  const BinnedSample& data() const { return subsample_ ? *subsample_ : parent_; }

 private:
  const BinnedSample& parent_;
  TrainingSet sample_;
  std::optional<BinnedSample> subsample_;
};

// Borrows `sample`, and ignores its labels. A row's bins depend on the order of each numeric
// feature's values, not on their unit or offset.
absl::StatusOr<BinnedSample> BinFeatures(const TrainingSet& sample, uint64_t seed,
                                         const Progress& progress);

}  // namespace minrisk::scorecard
