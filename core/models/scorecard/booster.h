#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "core/models/scorecard/problem.h"
#include "core/models/scorecard/tree.h"
#include "core/models/scorecard/tree_builder.h"

namespace minrisk::scorecard {

// Stochastic gradient boosting of the log loss.
class Booster {
 public:
  // `initial_scores` has the log-scores of all rows of `problem`, a column per class.
  Booster(const ScorecardProblem& problem, Columns<double> initial_scores,
          const BoostOptions& options);

  // Builds a tree per fitted class, unless no split is valid, and adds it to every row's score.
  void RunRound();

  // The trees that were grown since the last call, in order.
  std::vector<Tree> TakeTrees() { return std::exchange(trees_, {}); }

  // Returns the log-score of `row`, held out or not, including its initial score.
  double GetLogScore(size_t label, size_t row) const;

  // Returns the weighted sum of the log losses of `rows`.
  double ComputeLoss(const RowSelection& rows) const;

 private:
  size_t DrawRows();
  void ApplyTree(const Tree& tree);
  double SumOdds(size_t row) const;

  ScorecardProblem problem_;
  Random random_;
  TreeBuilder tree_builder_;
  std::vector<Tree> trees_;

  // Per row: the exponentials of its log-scores, which trees multiply; its probability of being
  // sampled in a round, in units of 1 / 65,536; and its weight when sampled.
  Columns<double> odds_;
  std::vector<uint16_t> inclusion_probabilities_;
  std::vector<double> weights_;

  // The sampled rows of a round, and for each, the reciprocal of its total odds and its gradient.
  std::vector<uint32_t> rows_;
  std::vector<double> scales_;
  std::vector<GradientPair> gradients_;
};

}  // namespace minrisk::scorecard
