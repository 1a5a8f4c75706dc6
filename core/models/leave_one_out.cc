#include "core/models/leave_one_out.h"

#include <algorithm>
#include <cmath>

namespace minrisk {
namespace {

constexpr size_t kMaxLeaveOneOutRows = 2048;
constexpr size_t kMinLeaveOneOutRows = 512;
constexpr size_t kMaxLeaveOneOutPairs = 50'000'000;
constexpr double kMinLeaveOneOutProbability = 1e-6;
constexpr double kMinLossImprovement = 1e-6;

}  // namespace

LeaveOneOutSet::LeaveOneOutSet(const TrainingSet& sample, uint64_t seed) {
  const RowSelection chosen = sample.SubsampleRows(
      std::clamp(kMaxLeaveOneOutPairs / sample.size(), kMinLeaveOneOutRows, kMaxLeaveOneOutRows),
      seed);
  rows = sample.SelectSubset(chosen);
  total = rows.total_weight();
  const std::vector<DuplicateGroup> groups = FindDuplicateGroups(sample);
  for (const size_t row : chosen.rows) {
    const DuplicateGroup& group = *std::ranges::upper_bound(groups, row, {}, &DuplicateGroup::end);
    excluded.push_back(group.heavy ? DuplicateGroup() : group);
  }
}

double LeaveOneOutSet::ComputeRowLoss(size_t i, double probability) const {
  return -rows.weights[i] / total * std::log(std::max(probability, kMinLeaveOneOutProbability));
}

void ChooseMinLossPoint(v1::Curve& curve) {
  int best = curve.x_size() - 1;
  for (int i = best - 1; i >= 0; --i) {
    if (curve.y(i) < curve.y(best) - kMinLossImprovement) best = i;
  }
  curve.set_chosen(curve.x(best));
}

}  // namespace minrisk
