#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/schema/training_set.h"

namespace minrisk {

// Returns the rows of `sample` for which training may store a score per class: all, unless the
// score matrix would be larger than `sample`. In that case, returns a seeded subsample whose
// weights are scaled by its fraction of the rows.
RowSelection SelectScoredRows(const TrainingSet& sample, uint64_t seed);

// A seeded, stratified assignment of rows to cross-validation folds.
//
// Rows with equal features share a fold, so that duplicates do not leak. A heavy group is instead
// split evenly over all folds, and so are the rows of a class too small to be held out of any one
// fold: every fold trains on every class.
class Folds {
 public:
  // Borrows the sample. Requires `count` of 2 or more.
  Folds(const TrainingSet& sample, int count, uint64_t seed);

  int count() const { return count_; }

  // Returns the fraction of the weight of `row` that `fold` holds out: 1, 0 or 1 / count().
  double GetHeldOutFraction(int fold, size_t row) const {
    if (fold_of_[row] == kSplit) return 1.0 / count_;
    return fold_of_[row] == fold ? 1 : 0;
  }

  // Returns the fold that holds out `row`, or nullopt if it is split over all folds.
  std::optional<int> GetFold(size_t row) const {
    return fold_of_[row] == kSplit ? std::nullopt : std::optional(fold_of_[row]);
  }

  // Whether `row` is in its own fold's training rows because its class has no other rows. Its
  // out-of-fold score would be biased.
  bool IsLeaked(size_t row) const { return leaks_[row]; }

  RowSelection SelectTrainingRows(int fold) const;

  // Returns the indices into `candidates` that `fold` holds out, excluding leaked rows. May be
  // empty for a very small training set.
  RowSelection SelectHeldOutRows(int fold, const RowSelection& candidates) const;

 private:
  static constexpr int kSplit = -1;

  void SplitSingleFoldClasses(const std::vector<DuplicateGroup>& groups);

  const TrainingSet& sample_;
  int count_;
  std::vector<int> fold_of_;
  std::vector<bool> leaks_;
};

}  // namespace minrisk
