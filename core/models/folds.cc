#include "core/models/folds.h"

#include <algorithm>
#include <optional>
#include <random>
#include <span>

namespace minrisk {

RowSelection SelectScoredRows(const TrainingSet& sample, uint64_t seed) {
  // The matrix may have 64 MB, or this many scores per row of the sample if that is more.
  constexpr size_t kMaxScoreCount = 8'000'000;
  constexpr size_t kMaxScoresPerRow = 32;
  RowSelection scored = sample.SubsampleRows(
      std::max(kMaxScoreCount, kMaxScoresPerRow * sample.size()) / sample.class_count, seed);
  const double fraction =
      static_cast<double>(scored.rows.size()) / static_cast<double>(sample.size());
  for (double& weight : scored.weights) weight *= fraction;
  return scored;
}

Folds::Folds(const TrainingSet& sample, int count, uint64_t seed)
    : sample_(sample), count_(count), fold_of_(sample.size(), kSplit), leaks_(sample.size()) {
  // Each group is stratified by the rarest class that it contains.
  const std::vector<double> class_weights = sample.SumClassWeights();
  const std::vector<DuplicateGroup> groups = FindDuplicateGroups(sample);
  std::vector<std::vector<DuplicateGroup>> strata(sample.class_count);
  for (const DuplicateGroup& group : groups) {
    if (group.heavy) continue;
    const auto labels = std::span(sample.labels).subspan(group.begin, group.end - group.begin);
    strata[std::ranges::min(labels, {}, [&](int32_t c) { return class_weights[c]; })].push_back(
        group);
  }
  std::mt19937_64 random(seed);
  int fold = 0;
  for (std::vector<DuplicateGroup>& stratum : strata) {
    std::ranges::shuffle(stratum, random);
    for (const DuplicateGroup& group : stratum) {
      for (size_t row = group.begin; row < group.end; ++row) fold_of_[row] = fold;
      fold = (fold + 1) % count;
    }
  }
  SplitSingleFoldClasses(groups);
}

void Folds::SplitSingleFoldClasses(const std::vector<DuplicateGroup>& groups) {
  // Per class, the one fold that holds all its rows, or kSplit if there is none.
  std::vector<std::optional<int>> only_fold(sample_.class_count);
  for (size_t row = 0; row < sample_.size(); ++row) {
    std::optional<int>& fold = only_fold[sample_.labels[row]];
    fold = fold.value_or(fold_of_[row]) == fold_of_[row] ? fold_of_[row] : kSplit;
  }
  for (const DuplicateGroup& group : groups) {
    const auto labels = std::span(sample_.labels).subspan(group.begin, group.end - group.begin);
    if (std::ranges::all_of(labels, [&](int32_t c) { return only_fold[c] == kSplit; })) continue;
    for (size_t row = group.begin; row < group.end; ++row) {
      fold_of_[row] = kSplit;
      leaks_[row] = true;
    }
  }
}

RowSelection Folds::SelectTrainingRows(int fold) const {
  RowSelection selection;
  for (size_t row = 0; row < sample_.size(); ++row) {
    const double row_fraction = 1 - GetHeldOutFraction(fold, row);
    if (row_fraction > 0) selection.AddRow(row, row_fraction * sample_.weights[row]);
  }
  return selection;
}

RowSelection Folds::SelectHeldOutRows(int fold, const RowSelection& candidates) const {
  RowSelection selection;
  for (size_t i = 0; i < candidates.rows.size(); ++i) {
    const size_t row = candidates.rows[i];
    const double row_fraction = GetHeldOutFraction(fold, row);
    if (row_fraction > 0 && !IsLeaked(row))
      selection.AddRow(i, row_fraction * candidates.weights[i]);
  }
  return selection;
}

}  // namespace minrisk
