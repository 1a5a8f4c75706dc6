#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/models/generative/density.h"
#include "minrisk/v1/density.pb.h"

namespace minrisk {

// A histogram of one numeric column. See v1::Histogram.
class HistogramDensity final : public Density {
 public:
  static absl::StatusOr<HistogramDensity> LoadFromProto(const v1::Histogram& serialized,
                                                        const FeatureLayout& layout);

  // Counts the non-missing `cells` into `bins` bins from `low` to `high`, and adds `pseudo_count`
  // to each bin and tail. Requires `high` > `low`.
  static v1::Histogram FitDensity(const double* cells, std::span<const double> weights, double low,
                                  double high, int bins, double pseudo_count);

  void AddLogDensity(const RowBlock& rows, double* out) const override;
  void DrawRow(Random& random, DrawnRow& row) const override;

 private:
  HistogramDensity(double low, double high, size_t bins)
      : low_(low), high_(high), bins_(bins), width_((high - low) / static_cast<double>(bins)) {}

  // 0 for the lower tail, then the bins, then the upper tail.
  size_t FindSlot(double x) const;

  double low_;
  double high_;
  size_t bins_;
  double width_;
  std::vector<double> log_heights_;
  WeightedSampler slot_sampler_;
};

}  // namespace minrisk
