#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/base/random.h"
#include "core/models/scorecard/problem.h"
#include "core/models/scorecard/tree.h"

namespace minrisk::scorecard {

// Bounds a tree's change to a log-score. The Newton step overshoots where a rare class is common.
inline constexpr double kMaxLeafValue = 0.5;

// The hyperparameters of a single tree.
struct TreeHyperparameters {
  // The fraction of each Newton step that is taken.
  double learning_rate = 0;
  // The ridge penalty on a leaf's value.
  double leaf_penalty = 0;
  // The approximate count of numeric thresholds per node, evenly spaced from a random offset.
  size_t thresholds = 0;
  // See TreeSplit::ComputeMembership.
  double ramp = 0;
  // The probability that a row of weight 1 is sampled for a tree.
  double row_fraction = 0;
};

struct BoostOptions {
  TreeHyperparameters tree_parameters;
  // The feature pairs that a tree may combine. If unset, all pairs are allowed.
  std::optional<std::vector<FeaturePair>> pairs;
  uint64_t seed = 0;
};

// The first and negated second derivatives of the log-likelihood with respect to a log-score.
struct alignas(16) GradientPair {
  double gradient = 0;
  double hessian = 0;

  GradientPair operator+(const GradientPair& other) const {
    return {gradient + other.gradient, hessian + other.hessian};
  }
  GradientPair operator-(const GradientPair& other) const {
    return {gradient - other.gradient, hessian - other.hessian};
  }
  GradientPair& operator+=(const GradientPair& other) { return *this = *this + other; }
};

// The sum of a node's gradient pairs in each of a feature's cells.
using GradientHistogram = std::array<GradientPair, kMaxCells>;

// The row indices of a tree node, with their gradient pairs.
struct TreeNode {
  std::span<const uint32_t> rows;
  std::span<const GradientPair> gradients;
};

// Grows the scratch `buffer` to at least `size` elements. Rounds sample nearly equal row counts, so
// a margin of 1/32 suffices, whereas std::vector would double its capacity.
template <typename T>
void EnsureSize(size_t size, std::vector<T>& buffer) {
  if (buffer.size() < size) buffer = std::vector<T>(size + size / 32);
}

// Builds trees greedily. Not thread-safe, because it reuses its buffers between trees.
class TreeBuilder {
 public:
  TreeBuilder(const ScorecardProblem& problem, const BoostOptions& options);

  // Returns a tree whose root splits one of a random subset of features, or nullopt if none can.
  std::optional<Tree> BuildTree(size_t label, const TreeNode& node, Random& random);

 private:
  std::optional<TreeSplit> FindBestSplit(size_t label, const TreeNode& node,
                                         std::span<const size_t> features, Random& random);
  std::array<TreeNode, 2> PartitionRows(const TreeNode& node, const TreeSplit& split);

  ScorecardProblem problem_;
  TreeHyperparameters hyperparameters_;
  // Per root feature, the allowed child features, including itself. A single list if unrestricted.
  std::vector<std::vector<size_t>> child_features_;

  std::vector<size_t> roots_;
  std::vector<GradientHistogram> histograms_;
  std::vector<uint32_t> rows_;
  std::vector<GradientPair> gradients_;
};

}  // namespace minrisk::scorecard
