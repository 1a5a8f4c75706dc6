#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/schema/rows.h"

namespace minrisk::scorecard {

using BinIndex = uint16_t;

// The maximum edge count of a numeric feature, so that every bin index fits in a BinIndex.
inline constexpr size_t kMaxEdges = 10'000;

// Finds the bin of a feature's values, in training and in serving alike. The bins are numbered as
// in v1::FeatureTable, and one more, unknown(), holds the values that are in no other bin.
class BinLookup {
 public:
  // Requires ascending `edges`, and none for a categorical feature.
  BinLookup(const FeatureLayout& layout, size_t feature, std::span<const double> edges);

  // The bin count, excluding unknown().
  size_t size() const { return size_; }
  BinIndex unknown() const { return size_; }

  // Fills `bins` from the rows that start at `first`.
  void FindBins(const RowBlock& rows, size_t first, std::span<BinIndex> bins) const;

 private:
  int number_;
  int category_;
  BinIndex size_;
  std::vector<double> edges_;
};

}  // namespace minrisk::scorecard
