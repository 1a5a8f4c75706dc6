#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/base/random.h"
#include "core/schema/rows.h"
#include "minrisk/v1/density.pb.h"

namespace minrisk {

// A probability density over encoded rows. Immutable, so any number of threads may share one.
class Density {
 public:
  virtual ~Density() = default;

  // Adds log p(rows[i]) to out[i], which is padded. Missing values are integrated out. Works in log
  // space, so a density that would underflow still has a finite logarithm.
  virtual void AddLogDensity(const RowBlock& rows, double* out) const = 0;

  // Adds log p(rows[i]) - log p(rows[i] without feature f) to out[f][i], if that is faster than
  // scoring the rows once per feature. Otherwise returns false.
  virtual bool AddLogConditionals(const RowBlock& /*rows*/, const FeatureLayout& /*layout*/,
                                  ColumnsView<double> /*out*/) const {
    return false;
  }

  // Fills `row`, which is empty, with one random sample.
  virtual void DrawRow(Random& random, DrawnRow& row) const = 0;

  virtual bool is_mixture() const { return false; }

  // P(component | row), a column per component, if this is a mixture. Otherwise no column.
  virtual Columns<double> ComputeResponsibilities(const RowBlock& /*rows*/) const { return {}; }

  // Whether the training rows can be read from the parameters.
  virtual bool contains_rows() const { return false; }
};

// Validates `serialized` against `layout`. InvalidArgument names the invalid field.
absl::StatusOr<std::unique_ptr<const Density>> LoadDensity(const v1::Density& serialized,
                                                           const FeatureLayout& layout);

}  // namespace minrisk
