#include "core/models/scorecard/tree_builder.h"

#include <algorithm>
#include <numeric>

namespace minrisk::scorecard {
namespace {

// The probability that a feature is a candidate for a tree's root.
constexpr double kRootFeatureProbability = 0.3;

// The minimum hessian sum of a leaf.
constexpr double kMinLeafHessian = 0.1;

// Histograms are filled for this many features in one pass over the rows.
constexpr size_t kFeatureBatchSize = 4;

template <size_t Count>
void FillHistograms(const TreeNode& node, const BinnedSample& data, const size_t* features,
                    GradientHistogram* out) {
  std::array<const CellIndex*, Count> columns;
  for (size_t j = 0; j < Count; ++j) {
    columns[j] = data.cells[features[j]];
    std::fill_n(out[j].begin(), data.features[features[j]].cells(), GradientPair{});
  }
  for (size_t i = 0; i < node.rows.size(); ++i) {
    const uint32_t row = node.rows[i];
    const GradientPair gradient_pair = node.gradients[i];
#pragma GCC unroll 4
    for (size_t j = 0; j < Count; ++j) out[j][columns[j][row]] += gradient_pair;
  }
}

// Tracks the best split of one node among the scanned features.
class SplitFinder {
 public:
  explicit SplitFinder(const TreeHyperparameters& tree_parameters)
      : hyperparameters_(tree_parameters) {}

  // Evaluates a one-versus-rest split for each cell of a categorical feature.
  void ScanCategorical(size_t feature, std::span<const GradientPair> sums) {
    total_ = std::accumulate(sums.begin(), sums.end(), GradientPair{});
    for (size_t cell = 0; cell + 1 < sums.size(); ++cell) {
      EvaluateSplit(sums[cell], 0, feature, cell, cell + 1, false);
    }
  }

  // Evaluates a numeric feature's thresholds. Informative missing values may go to either side, or
  // be split off alone. Other missing values go to the side with the larger hessian sum.
  void ScanNumeric(size_t feature, std::span<const GradientPair> sums, size_t ordered,
                   Direction direction, uint64_t random_bits) {
    total_ = std::accumulate(sums.begin(), sums.end(), GradientPair{});
    const std::span<const GradientPair> unordered = sums.subspan(ordered);
    const GradientPair missing =
        std::accumulate(unordered.begin(), unordered.end(), GradientPair{});
    const bool missing_is_informative = unordered.size() > 1 && missing.hessian > 0;
    if (missing_is_informative) EvaluateSplit(total_ - missing, 0, feature, 0, ordered, false);
    const size_t stride = std::max<size_t>(1, (ordered - 1) / hyperparameters_.thresholds);
    GradientPair below;
    for (size_t end = 1 + random_bits % stride, cell = 0; end < ordered; end += stride) {
      while (cell < end) below += sums[cell++];
      const bool heavier = 2 * below.hessian + missing.hessian > total_.hessian;
      if (missing_is_informative || !heavier)
        EvaluateSplit(below, -direction, feature, 0, end, false);
      if (missing_is_informative || heavier)
        EvaluateSplit(below + missing, -direction, feature, 0, end, true);
    }
  }

  const std::optional<TreeSplit>& best() const { return best_; }

 private:
  double ComputeLeafValue(const GradientPair& sum) const {
    return std::clamp(hyperparameters_.learning_rate * sum.gradient /
                          (sum.hessian + hyperparameters_.leaf_penalty),
                      -kMaxLeafValue, kMaxLeafValue);
  }

  // `sum` is the total of side 1. `direction` is the required sign of its value minus side 0's.
  void EvaluateSplit(const GradientPair& sum, Direction direction, size_t feature, size_t begin,
                     size_t end, bool missing) {
    const GradientPair complement = total_ - sum;
    const double a = sum.hessian + hyperparameters_.leaf_penalty;
    const double b = complement.hessian + hyperparameters_.leaf_penalty;
    // The score is scaled / (a * b). Comparing products avoids a division for most splits.
    const double scaled =
        sum.gradient * sum.gradient * b + complement.gradient * complement.gradient * a;
    const bool improves = scaled > score_ * a * b;
    if (!improves || std::min(sum.hessian, complement.hessian) < kMinLeafHessian) return;
    const std::array values = {ComputeLeafValue(complement), ComputeLeafValue(sum)};
    if ((values[1] - values[0]) * direction < 0) return;
    score_ = scaled / (a * b);
    const double unsplit =
        total_.gradient * total_.gradient / (total_.hessian + hyperparameters_.leaf_penalty);
    best_ = {feature, begin, end, missing, values, score_ - unsplit};
  }

  const TreeHyperparameters& hyperparameters_;
  GradientPair total_;
  // Negative, so that a split with zero gain is a valid root: its children may have positive gain.
  double score_ = -1;
  std::optional<TreeSplit> best_;
};

}  // namespace

TreeBuilder::TreeBuilder(const ScorecardProblem& problem, const BoostOptions& options)
    : problem_(problem), hyperparameters_(options.tree_parameters), histograms_(kFeatureBatchSize) {
  std::vector<size_t> features(problem.data.features.size());
  std::ranges::iota(features, 0);
  if (!options.pairs) {
    child_features_ = {features};
    return;
  }
  for (const size_t feature : features) child_features_.push_back({feature});
  for (const auto& [a, b] : *options.pairs) {
    child_features_[a].push_back(b);
    child_features_[b].push_back(a);
  }
}

std::optional<Tree> TreeBuilder::BuildTree(size_t label, const TreeNode& node, Random& random) {
  const std::vector<FeatureBins>& features = problem_.data.features;
  for (roots_.clear(); roots_.empty();) {
    for (size_t f = 0; f < features.size(); ++f) {
      if (random.DrawUniform() < kRootFeatureProbability) roots_.push_back(f);
    }
  }
  const std::optional<TreeSplit> root = FindBestSplit(label, node, roots_, random);
  if (!root) return std::nullopt;

  Tree tree{label, hyperparameters_.ramp, (root->values[0] + root->values[1]) / 2, *root, {}};
  const std::vector<size_t>& child_features =
      child_features_[child_features_.size() == 1 ? 0 : root->feature];
  const bool constrained = problem_.constraints.GetDirection(root->feature, label) != 0 &&
                           root->IsThresholdSplit(features[root->feature]);
  const std::array<TreeNode, 2> nodes = PartitionRows(node, *root);
  for (size_t side = 0; side < 2; ++side) {
    const double value = root->values[side];
    TreeSplit& child = tree.children[side];
    child = FindBestSplit(label, nodes[side], child_features, random).value_or(TreeSplit{});
    if (child.gain <= 0) child = {.feature = root->feature, .values = {value, value}};
    for (double& leaf : child.values) {
      leaf -= tree.base;
      // A leaf on the wrong side of `tree.base` could violate monotonicity across the children.
      if (constrained && leaf * (value - tree.base) <= 0) leaf = 0;
    }
  }
  return tree;
}

std::optional<TreeSplit> TreeBuilder::FindBestSplit(size_t label, const TreeNode& node,
                                                    std::span<const size_t> features,
                                                    Random& random) {
  constexpr std::array kFills = {FillHistograms<1>, FillHistograms<2>, FillHistograms<3>,
                                 FillHistograms<kFeatureBatchSize>};
  SplitFinder finder(hyperparameters_);
  for (size_t first = 0; first < features.size(); first += kFeatureBatchSize) {
    const size_t count = std::min(kFeatureBatchSize, features.size() - first);
    kFills[count - 1](node, problem_.data, &features[first], histograms_.data());
    for (size_t j = 0; j < count; ++j) {
      const size_t f = features[first + j];
      const FeatureBins& bins = problem_.data.features[f];
      const std::span<const GradientPair> sums(histograms_[j].data(), bins.cells());
      if (bins.ordered == 0) {
        finder.ScanCategorical(f, sums);
      } else {
        finder.ScanNumeric(f, sums, bins.ordered, problem_.constraints.GetDirection(f, label),
                           random());
      }
    }
  }
  return finder.best();
}

std::array<TreeNode, 2> TreeBuilder::PartitionRows(const TreeNode& node, const TreeSplit& split) {
  const FeatureBins& bins = problem_.data.features[split.feature];
  const CellValues membership = split.ComputeMembership(bins, 0);
  std::array<uint8_t, kMaxCells> side_of;
  std::copy_n(membership.begin(), bins.cells(), side_of.begin());
  const size_t size = node.rows.size();
  EnsureSize(size, rows_);
  EnsureSize(size, gradients_);
  const std::span rows(rows_.data(), size);
  const std::span gradients(gradients_.data(), size);
  const CellIndex* const cells = problem_.data.cells[split.feature];
  // Side 0 fills the buffers from the front, and side 1 from the back, without branching.
  size_t front = 0;
  size_t back = size;
  for (size_t i = 0; i < size; ++i) {
    const uint32_t row = node.rows[i];
    const size_t side = side_of[cells[row]];
    rows[front] = rows[back - 1] = row;
    gradients[front] = gradients[back - 1] = node.gradients[i];
    front += 1 - side;
    back -= side;
  }
  return {TreeNode{rows.first(front), gradients.first(front)},
          TreeNode{rows.subspan(front), gradients.subspan(front)}};
}

}  // namespace minrisk::scorecard
