#include "core/models/knn/neighbor_index.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/base/infinity.h"
#include "core/kernels/selection.h"
#include "core/models/knn/tiles.h"
#include "core/models/parzen/window.h"
#include "core/schema/quantiles.h"

namespace minrisk {
namespace {

DistanceMetric ToMetric(v1::Distance distance) {
  switch (distance) {
    case v1::DISTANCE_MANHATTAN:
      return DistanceMetric::kManhattan;
    case v1::DISTANCE_CHEBYSHEV:
      return DistanceMetric::kChebyshev;
    case v1::DISTANCE_HAMMING:
      return DistanceMetric::kHamming;
    default:
      return DistanceMetric::kSquaredEuclidean;
  }
}

WeightedRows GatherWeightedRows(const WeightedRows& rows, std::span<const size_t> indices) {
  WeightedRows gathered{rows.rows.GatherRows(indices), std::vector<double>(indices.size())};
  std::ranges::transform(indices, gathered.weights.begin(),
                         [&](size_t i) { return rows.weights[i]; });
  return gathered;
}

// At most this many of a query's nearest tiles are visited first, to initialize its search radius.
constexpr size_t kMaxInitialTiles = 8;

}  // namespace

// The state of one query: the points that may still be among its nearest neighbors.
class NeighborIndex::CandidateSet {
 public:
  CandidateSet(const NeighborIndex& index, QueryRow query, double k, DuplicateGroup excluded)
      : index_(index), query_(std::move(query)), k_(k), excluded_(excluded) {}

  const QueryRow& query() const { return query_; }

  // The search radius: points beyond it are ignored.
  double radius() const { return radius_; }

  void VisitTile(size_t tile) {
    const size_t first = tile * kTilePoints;
    const size_t size = std::min(kTilePoints, index_.order_.size() - first);
    alignas(64) std::array<double, kTilePoints> distances;
    std::array<uint32_t, kTilePoints> in_radius;
    ComputeDistances(query_, index_.metric_, first, RoundUp(size, kPointPadding), distances.data());
    const size_t count = FindIndicesUpTo({distances.data(), size}, radius_, in_radius.data());
    if (count == 0) return;
    if (size_ + count > points_.size()) {
      points_.resize(2 * size_ + count);
      distances_.resize(points_.size());
      weights_.resize(points_.size());
    }
    for (const uint32_t i : std::span(in_radius).first(count)) {
      const size_t point = index_.order_[first + i];
      WriteCandidate(distances[i], point, index_.weights_[point], size_,
                     point < excluded_.begin || point >= excluded_.end);
    }
    if (size_ >= shrink_at_size_) ShrinkRadius();
  }

  // Returns the result of FindNeighbors for this query.
  std::vector<Neighbor> TakeNeighbors() {
    ShrinkRadius();
    std::vector<Neighbor> neighbors(size_);
    for (size_t i = 0; i < size_; ++i) neighbors[i] = {distances_[i], points_[i]};
    std::ranges::sort(neighbors, {}, &Neighbor::distance);
    size_t count = 0;
    double weight = 0;
    while (count < size_ && weight < k_) weight += index_.weights_[neighbors[count++].point];
    const double radius = count == 0 ? 0 : neighbors[count - 1].distance * kTieFactor;
    while (count < size_ && neighbors[count].distance <= radius) ++count;
    neighbors.resize(count);
    return neighbors;
  }

 private:
  // Writes a candidate at index `end`, and increments `end` if `keep` is true. Branchless for
  // speed.
  void WriteCandidate(double distance, size_t point, double weight, size_t& end, bool keep) {
    distances_[end] = distance;
    points_[end] = point;
    weights_[end] = weight;
    end += static_cast<size_t>(keep);
  }

  void ShrinkRadius() {
    const double limit =
        FindLimitForWeight(std::span(distances_).first(size_), weights_.data(), k_);
    const double radius = radius_ = std::min(radius_, limit * kTieFactor);
    size_t retained_count = 0;
    for (size_t i = 0, size = size_; i < size; ++i) {
      WriteCandidate(distances_[i], points_[i], weights_[i], retained_count,
                     distances_[i] <= radius);
    }
    size_ = retained_count;
    shrink_at_size_ = 2 * retained_count;
  }

  const NeighborIndex& index_;
  QueryRow query_;
  double k_;
  DuplicateGroup excluded_;
  double radius_ = kInfinity;
  size_t shrink_at_size_ = 0;
  // Only the first `size_` entries of each vector are valid.
  size_t size_ = 0;
  std::vector<double> distances_;
  std::vector<size_t> points_;
  std::vector<double> weights_;
};

NeighborIndex::NeighborIndex(const WeightedRows& rows, const FeatureLayout& layout,
                             v1::Distance distance)
    : metric_(ToMetric(distance)),
      weights_(rows.weights),
      order_(OrderIntoTiles(rows.rows)),
      points_(GatherWeightedRows(rows, order_), layout,
              std::vector<double>(layout.numeric_count, 1)),
      lows_(layout.numeric_count, RoundUp(rows.size(), kTilePoints) / kTilePoints),
      highs_(lows_.count(), lows_.rows()) {
  for (size_t j = 0; j < lows_.count(); ++j) {
    for (size_t tile = 0, first = 0; tile < lows_.rows(); ++tile, first += kTilePoints) {
      const auto [low, high] =
          FindMinMax(points_.numbers(j, first, std::min(kTilePoints, rows.size() - first)));
      // A tile whose values are all missing gets an empty bounding box.
      lows_[j][tile] = std::fmin(low, kInfinity);
      highs_[j][tile] = std::fmax(high, -kInfinity);
    }
  }
}

QueryRow NeighborIndex::MakeQuery(const RowBlock& rows, size_t row) const {
  const auto number_cost = [&](size_t j, double value) {
    const double square = value * value + points_.numbers()[j].variance;
    if (metric_ == DistanceMetric::kHamming) return 1.0;
    return metric_ == DistanceMetric::kSquaredEuclidean ? square : std::sqrt(square);
  };
  const auto level_cost = [&](size_t j, int32_t level) {
    return 1 - points_.level_fractions()[j][level];
  };
  return points_.MakeQuery(rows, row, number_cost, level_cost);
}

std::vector<std::vector<Neighbor>> NeighborIndex::FindNeighbors(
    const RowBlock& rows, size_t first, size_t count, double k,
    std::span<const DuplicateGroup> excluded) const {
  const size_t tiles = lows_.rows();
  // The lower bound on each query's distance to each tile, or infinity once the tile is visited.
  Columns<double> bounds(count, tiles);
  std::vector<CandidateSet> searches;
  searches.reserve(count);
  for (size_t q = 0, i = first; q < count; ++q, ++i) {
    CandidateSet& search = searches.emplace_back(*this, MakeQuery(rows, i), k,
                                                 excluded.empty() ? DuplicateGroup() : excluded[i]);
    ComputeBoxDistances(search.query(), metric_, lows_.view(0, tiles), highs_.view(0, tiles),
                        bounds[q]);
    for (size_t iteration = 0;
         iteration < std::min(tiles, kMaxInitialTiles) && search.radius() == kInfinity;
         ++iteration) {
      const std::span<double> query_bounds(bounds[q], tiles);
      const auto nearest = std::ranges::find(query_bounds, std::ranges::min(query_bounds));
      search.VisitTile(nearest - query_bounds.begin());
      *nearest = kInfinity;
    }
  }
  // All queries visit a tile while it is in the cache. A strided tile order shrinks the radius
  // sooner than a sequential one.
  size_t stride = tiles * 5 / 8;
  while (std::gcd(stride, tiles) != 1) ++stride;
  for (size_t iteration = 0; iteration < tiles; ++iteration) {
    const size_t tile = iteration * stride % tiles;
    for (size_t q = 0; q < count; ++q) {
      const double bound = bounds[q][tile];
      if (bound <= searches[q].radius() && bound < kInfinity) searches[q].VisitTile(tile);
    }
  }
  std::vector<std::vector<Neighbor>> neighbors(count);
  std::ranges::transform(searches, neighbors.begin(), &CandidateSet::TakeNeighbors);
  return neighbors;
}

double NeighborIndex::ComputeLogVolume(double distance, size_t dimensions) const {
  if (metric_ == DistanceMetric::kHamming || dimensions == 0) return 0;
  const auto d = static_cast<double>(dimensions);
  const double log_distance = std::log(std::max(distance, 1e-300));
  if (metric_ == DistanceMetric::kSquaredEuclidean)
    return ComputeLogBallVolume(dimensions) + d * log_distance / 2;
  double log_volume = d * (std::numbers::ln2 + log_distance);
  // The Manhattan ball has the volume of the cube divided by d!.
  for (size_t j = 2; j <= dimensions && metric_ == DistanceMetric::kManhattan; ++j)
    log_volume -= std::log(j);
  return log_volume;
}

}  // namespace minrisk
