#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/models/gaussian/gaussian.h"
#include "core/models/generative/density.h"
#include "minrisk/v1/density.pb.h"

namespace minrisk {

// A mixture whose components are Gaussian in the numeric features x and have a table per
// categorical feature c_j:
//
//   p(x, c) = sum_k w_k N(x; m_k, S_k) prod_j t_kj(c_j)
//
// One component is a plain Gaussian; with a diagonal covariance, it is naive Bayes.
class Mixture final : public Density {
 public:
  static absl::StatusOr<Mixture> LoadFromProto(const v1::Mixture& serialized,
                                               const FeatureLayout& layout);

  void AddLogDensity(const RowBlock& rows, double* out) const override;
  bool AddLogConditionals(const RowBlock& rows, const FeatureLayout& layout,
                          ColumnsView<double> out) const override;
  void DrawRow(Random& random, DrawnRow& row) const override;
  bool is_mixture() const override { return true; }
  Columns<double> ComputeResponsibilities(const RowBlock& rows) const override;

  size_t size() const { return components_.size(); }
  const Gaussian& gaussian(size_t component) const { return components_[component].gaussian; }

  // Returns the missing-value patterns of `rows`, or none if no covariance is full.
  MissingPatterns FindMissingPatterns(const RowBlock& rows) const;

  // Returns log (w_k p_k(row)), a column per component. `missing` is FindMissingPatterns(rows).
  Columns<double> ComputeLogTerms(const RowBlock& rows, const MissingPatterns& missing) const;

  // Adds column `component` of ComputeLogTerms to `out`.
  void AddLogTerm(size_t component, const RowBlock& rows, const MissingPatterns& missing,
                  double* out) const {
    components_[component].AddLogTerm(rows, missing, out);
  }

  // Returns the level of `column` at which the cumulative probability reaches `quantile`.
  int32_t GetLevelAtQuantile(size_t component, size_t column, double quantile) const {
    return static_cast<int32_t>(components_[component].level_samplers[column].FindIndex(quantile));
  }

 private:
  struct Component {
    double log_weight = 0;
    Gaussian gaussian;
    // Per categorical column, indexed by level + 1, so that an unknown level maps to the leading 0.
    std::vector<std::vector<double>> log_tables;
    std::vector<WeightedSampler> level_samplers;

    static absl::StatusOr<Component> LoadFromProto(const v1::Component& serialized,
                                                   const FeatureLayout& layout);
    void AddLogTable(const RowBlock& rows, size_t column, double* out) const;
    void AddLogTerm(const RowBlock& rows, const MissingPatterns& missing, double* out) const;
    void AddLogConditionals(const RowBlock& rows, const MissingPatterns& missing,
                            const FeatureLayout& layout, ColumnsView<double> out) const;
  };

  std::vector<Component> components_;
  WeightedSampler component_sampler_;
  bool any_full_ = false;
};

}  // namespace minrisk
