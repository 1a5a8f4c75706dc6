// Measures drift from a model's training distribution by the population stability index:
//
//   PSI = sum over bins of (fraction - training fraction) * ln(fraction / training fraction)
//
// Each fraction is clamped to at least 0.0001, so that an empty bin has a finite term.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "minrisk/v1/drift.pb.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

// Sampling noise yields a PSI of about (bins - 1) / rows. At this row count that is at most 0.03,
// while the threshold for a shift is 0.1.
inline constexpr int64_t kMinDriftRowCount = 1000;

// The bins of one feature, or of the score. Their counts start at `offset` in the count array.
struct Binning {
  std::string name;
  size_t offset = 0;
  std::vector<v1::ShiftBin> bins;   // With training fractions. The last is for missing values.
  std::vector<double> cuts;         // Numeric: the lower bound of each bin but the first.
  std::vector<uint8_t> level_bins;  // Categorical: the bin index of each level.

  // The index of the count for `value`, which is encoded as in a Field.
  size_t FindCountIndex(double value) const {
    if (std::isnan(value)) return offset + bins.size() - 1;
    if (!level_bins.empty()) {
      return offset + (value < 0 ? bins.size() - 2 : level_bins[static_cast<size_t>(value)]);
    }
    size_t index = offset;
    for (const double cut : cuts) index += static_cast<size_t>(value >= cut);
    return index;
  }
};

// The bins of a model's training summary, mapped to one array of counts. Owns all its data.
class DriftBins {
 public:
  // The index of the total row count.
  static constexpr size_t kRowCountIndex = 0;

  // FailedPrecondition if the model has no profiles of its features.
  static absl::StatusOr<DriftBins> FromMetadata(const v1::Model& metadata);

  // The length of the count array.
  size_t size() const { return size_; }

  // One per feature of the model. Text has none.
  std::span<const std::optional<Binning>> features() const { return features_; }

  // The bins of P(bad).
  const std::optional<Binning>& score() const { return score_; }

  // Requires size() counts.
  v1::Drift ComputeDrift(std::span<const double> counts) const;

 private:
  Binning AppendBinning(Binning binning, const v1::FeatureProfile& profile,
                        const std::string& name);

  size_t size_ = kRowCountIndex + 1;
  std::vector<std::optional<Binning>> features_;
  std::optional<Binning> score_;
};

}  // namespace minrisk
