#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/models/generative/density.h"
#include "minrisk/v1/density.pb.h"

namespace minrisk {

// Return `layout` and `rows` restricted to the columns of `factor`, which must exist.
FeatureLayout MakeFactorLayout(const v1::Factor& factor, const FeatureLayout& layout);
EncodedRows SelectFactorColumns(const v1::Factor& factor, const RowBlock& rows);

// Independent groups of columns: p(x) is the product of their densities.
class ProductDensity final : public Density {
 public:
  static absl::StatusOr<ProductDensity> LoadFromProto(const v1::Product& serialized,
                                                      const FeatureLayout& layout);

  void AddLogDensity(const RowBlock& rows, double* out) const override;
  bool AddLogConditionals(const RowBlock& rows, const FeatureLayout& layout,
                          ColumnsView<double> out) const override;
  void DrawRow(Random& random, DrawnRow& row) const override;
  bool contains_rows() const override;

 private:
  struct Factor {
    v1::Factor columns;
    std::unique_ptr<const Density> density;
    // The indices of the features with a column in this factor, and the layout of those columns.
    std::vector<size_t> features;
    FeatureLayout layout;
  };

  void AssignFeaturesToFactors(const FeatureLayout& layout);

  std::vector<Factor> factors_;
  DrawnRow empty_row_;  // A cell for each column.
};

}  // namespace minrisk
