// The inputs common to all stages of scorecard fitting.
#pragma once

#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "core/models/scorecard/bins.h"

namespace minrisk::scorecard {

// The monotonicity of a score in a feature: 1 increasing, -1 decreasing, 0 unconstrained.
using Direction = int;

// Two feature indices, in ascending order.
using FeaturePair = std::pair<size_t, size_t>;

struct Constraints {
  size_t good_class = 0;
  // Per feature, for the log-odds of the good class against every other.
  std::vector<Direction> directions;

  // Returns the direction of the log-score of class `label` in `feature`.
  Direction GetDirection(size_t feature, size_t label) const {
    return label == good_class ? directions[feature] : -directions[feature];
  }
};

// One fit's view of a sample. It borrows its fields.
struct ScorecardProblem {
  const BinnedSample& data;
  const Constraints& constraints;
  // A weight for each of the sample's rows, which is 0 where the row is held out.
  std::span<const double> weights;

  size_t rows() const { return weights.size(); }
  size_t classes() const { return data.sample.class_count; }
  std::span<const int32_t> labels() const { return data.sample.labels; }

  // The size of a matrix with a score per row and class.
  size_t score_matrix_bytes() const { return rows() * classes() * sizeof(double); }

  // The first class whose log-score is fitted. Of two classes, the first keeps a log-score of 0.
  size_t first_fitted() const { return classes() == 2 ? 1 : 0; }

  std::vector<double> ComputeClassWeights() const {
    return CountLevels(labels().data(), weights, static_cast<int>(classes()));
  }

  // Returns the log prior odds of each class against the first.
  std::vector<double> ComputePriorScores() const {
    std::vector<double> scores = ComputeClassWeights();
    for (const double first = scores[0]; double& score : scores) score = std::log(score / first);
    return scores;
  }
};

}  // namespace minrisk::scorecard
