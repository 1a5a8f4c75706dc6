#pragma once

#include <span>
#include <vector>

#include "core/models/parzen/point_set.h"
#include "core/schema/training_set.h"
#include "minrisk/v1/options.pb.h"

namespace minrisk {

struct Neighbor {
  double distance = 0;  // Squared, if Euclidean.
  size_t point = 0;
};

// Exact nearest-neighbor search over stored rows. A feature that is missing in the query is omitted
// from the distance. For a missing value in a stored row, the difference is its expectation over
// the column. Immutable, so any number of threads may share one.
class NeighborIndex {
 public:
  // The maximum `count` for FindNeighbors, which keeps state per query.
  static constexpr size_t kMaxQueries = 32;

  NeighborIndex(const WeightedRows& rows, const FeatureLayout& layout, v1::Distance distance);

  // For `count` rows starting at `first`, returns the nearest points of total weight `k`, by
  // ascending distance, including all ties with the last. Row i skips the points in excluded[i],
  // unless `excluded` is empty.
  std::vector<std::vector<Neighbor>> FindNeighbors(const RowBlock& rows, size_t first, size_t count,
                                                   double k,
                                                   std::span<const DuplicateGroup> excluded) const;

  // Calls visit(point, weight) for the nearest of `neighbors`, up to a total weight of `k`. Points
  // tied at the last distance split the remaining weight. Returns that distance.
  template <typename Visitor>
  double ForEachVote(std::span<const Neighbor> neighbors, double k, const Visitor& visit) const {
    double radius = 0;
    for (size_t begin = 0, end = 0; begin < neighbors.size() && k > 0; begin = end) {
      radius = neighbors[begin].distance;
      double tied = 0;
      for (; end < neighbors.size() && neighbors[end].distance <= radius * kTieFactor; ++end) {
        tied += weights_[neighbors[end].point];
      }
      const double fraction = std::min(1.0, k / tied);
      for (size_t i = begin; i < end; ++i)
        visit(neighbors[i].point, fraction * weights_[neighbors[i].point]);
      k = tied * kTieFactor >= k ? 0 : k - tied;
    }
    return radius;
  }

  // Returns the log volume of the ball of radius `distance` (as in Neighbor::distance). The volume
  // is 1 under the Hamming distance, or if `dimensions` is 0.
  double ComputeLogVolume(double distance, size_t dimensions) const;

 private:
  // Distances and weights within this factor differ by rounding alone.
  static constexpr double kTieFactor = 1 + 1e-9;

  class CandidateSet;

  QueryRow MakeQuery(const RowBlock& rows, size_t row) const;

  DistanceMetric metric_;
  std::vector<double> weights_;
  // Points are stored in tiles, each with a bounding box. A search skips boxes beyond its radius.
  std::vector<size_t> order_;
  PointSet points_;
  Columns<double> lows_;
  Columns<double> highs_;
};

}  // namespace minrisk
