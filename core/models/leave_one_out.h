#pragma once

#include <cstdint>
#include <vector>

#include "core/schema/training_set.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

// The rows that leave-one-out cross-validation scores: a seeded subsample, so that a search is
// linear in the row count.
struct LeaveOneOutSet {
  LeaveOneOutSet(const TrainingSet& sample, uint64_t seed);

  // Returns the term of row `i` in the mean log loss, given the `probability` of its class. That is
  // floored, so that one outlier or a class of one row cannot dominate the loss.
  double ComputeRowLoss(size_t i, double probability) const;

  TrainingSet rows;
  // Per row, the training rows that are excluded with it: its group, or none if that is heavy.
  std::vector<DuplicateGroup> excluded;
  double total = 0;
};

// Sets `curve.chosen` to the x of minimum loss. Prefers the largest x, the smoothest model, unless
// another is better by more than rounding error.
void ChooseMinLossPoint(v1::Curve& curve);

}  // namespace minrisk
