#include "core/models/naive_bayes/histogram.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"

namespace minrisk {

absl::StatusOr<HistogramDensity> HistogramDensity::LoadFromProto(const v1::Histogram& serialized,
                                                                 const FeatureLayout& layout) {
  if (layout.numeric_count != 1 || !layout.level_counts.empty())
    return InvalidArgumentError("it requires exactly one numeric column.");
  const std::span<const double> probabilities = AsSpan(serialized.probabilities());
  RETURN_IF_ERROR(CheckProbabilities("probabilities", probabilities,
                                     std::max<size_t>(3, probabilities.size())));
  HistogramDensity histogram(serialized.low(), serialized.high(), probabilities.size() - 2);
  if (!std::isnormal(histogram.width_) || histogram.width_ < 0)
    return InvalidArgumentError("high must be above low.");
  for (const double p : probabilities)
    histogram.log_heights_.push_back(std::log(p / histogram.width_));
  histogram.slot_sampler_ = WeightedSampler(probabilities);
  return histogram;
}

v1::Histogram HistogramDensity::FitDensity(const double* cells, std::span<const double> weights,
                                           double low, double high, int bins, double pseudo_count) {
  const HistogramDensity grid(low, high, bins);
  std::vector<double> counts(bins + 2, pseudo_count);
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!std::isnan(cells[i])) counts[grid.FindSlot(cells[i])] += weights[i];
  }
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  v1::Histogram serialized;
  serialized.set_low(low);
  serialized.set_high(high);
  for (const double count : counts)
    serialized.add_probabilities(total > 0 ? count / total : 1.0 / (bins + 2));
  return serialized;
}

size_t HistogramDensity::FindSlot(double x) const {
  // A value on an edge belongs to the upper bin, even if scaling rounded it slightly below.
  constexpr double kRounding = 1e-9;
  const double position = (x - low_) / width_;
  if (position < -kRounding) return 0;
  if (position > static_cast<double>(bins_) + kRounding) return bins_ + 1;
  return std::min(bins_, 1 + static_cast<size_t>(position + kRounding));
}

void HistogramDensity::AddLogDensity(const RowBlock& rows, double* out) const {
  for (size_t i = 0; i < rows.size(); ++i) {
    const double x = rows.numbers[0][i];
    if (!std::isnan(x))
      out[i] += log_heights_[FindSlot(x)] - std::max({0.0, low_ - x, x - high_}) / width_;
  }
}

void HistogramDensity::DrawRow(Random& random, DrawnRow& row) const {
  const size_t slot = slot_sampler_.DrawIndex(random);
  const double fraction = random.DrawUniform();
  if (slot == 0) {
    row.numbers = {low_ + width_ * std::log1p(-fraction)};
  } else if (slot > bins_) {
    row.numbers = {high_ - width_ * std::log1p(-fraction)};
  } else {
    row.numbers = {low_ + width_ * (static_cast<double>(slot - 1) + fraction)};
  }
}

}  // namespace minrisk
