#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/models/generative/density.h"
#include "core/models/parzen/point_set.h"
#include "core/models/parzen/window.h"
#include "minrisk/v1/density.pb.h"

namespace minrisk {

// Narrower kernels would overflow the squared distances.
inline constexpr double kMinKernelWidth = 1e-50;

// A ParzenDensity density: a kernel on each stored row i. With u_j = (x_j - x_ij) / h_j for the
// widths h, and a mismatch factor m for a categorical column of L levels,
//
//   p(x, c) = sum_i w_i K(u) / prod_j h_j * prod_j m^[c_j != c_ij] / (1 + (L_j - 1) m) / sum_i w_i
//
// K is a product of one window per u_j, or one radial window of |u|. Where a stored row has a
// missing value, its kernel there is the column's own smoothed distribution: for a numeric column,
// a Gaussian. Scoring a row takes time in proportion to the stored cells.
class ParzenDensity final : public Density {
 public:
  static absl::StatusOr<ParzenDensity> LoadFromProto(const v1::Parzen& serialized,
                                                     const FeatureLayout& layout);

  // Reads the kernel parameters from `serialized`, which must be valid. `rows` must not be empty.
  ParzenDensity(const WeightedRows& rows, const FeatureLayout& layout,
                const v1::Parzen& serialized);

  void AddLogDensity(const RowBlock& rows, double* out) const override;
  void DrawRow(Random& random, DrawnRow& row) const override;
  bool contains_rows() const override { return true; }

  // As AddLogDensity, but omits the stored row excluded[i] from the sum for rows[i]. An entry may
  // be QueryRow::kNoPoint.
  void AddLogDensityExcluding(const RowBlock& rows, std::span<const size_t> excluded,
                              double* out) const;

 private:
  // A column's normalization constant, and the parameters that replace it for a missing value.
  struct NumberColumn {
    double log_peak = 0;
    double missing_variance = 1;  // In the points' scale.
    double min_missing_cost = 0;
  };
  struct CategoryColumn {
    double log_peak = 0;
    std::vector<double> missing_costs;
    WeightedSampler missing_level_sampler;
  };

  int32_t DrawLevel(size_t column, size_t point, Random& random) const;

  bool radial_;
  KernelWindow window_;
  // One kernel width, in the scaled units of points_.
  double unit_;
  double mismatch_;
  PointSet points_;
  std::vector<NumberColumn> numbers_;
  std::vector<CategoryColumn> categories_;
  std::vector<double> log_weights_;
  WeightedSampler point_sampler_;
};

}  // namespace minrisk
