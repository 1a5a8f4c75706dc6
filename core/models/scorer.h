#pragma once

#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "core/models/generative/density.h"
#include "core/schema/rows.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

// The family-specific scoring interface of a model. Immutable, so threads may share one.
class Scorer {
 public:
  virtual ~Scorer() = default;

  // Adds to scores[c][i] the log of P(class c | rows[i]), up to a constant for the row. Missing
  // values are marginalised out.
  virtual void AddLogScores(const RowBlock& rows, ColumnsView<double> scores) const = 0;

  // Returns the feature contributions: column f * classes + c is that of feature f to the log-score
  // of class c. Only differences between classes are meaningful. By default, a contribution is the
  // change from marginalizing the feature out.
  virtual Columns<double> ComputeContributions(const RowBlock& rows, const FeatureLayout& layout,
                                               size_t classes) const;

  // Whether it can compute p(row | class), possibly unnormalized.
  virtual bool has_densities() const { return !densities().empty(); }

  // log p(rows[i] | class), a column per class. Requires has_densities().
  virtual Columns<double> ComputeLogDensities(const RowBlock& /*rows*/) const { return {}; }

  // Each class's density, if the family has proper ones.
  virtual std::span<const std::unique_ptr<const Density>> densities() const { return {}; }

  // Whether the training rows can be read from the parameters.
  virtual bool contains_rows() const { return false; }
};

// Validates the priors and parameters of `serialized`. InvalidArgument names the invalid field.
absl::StatusOr<std::unique_ptr<const Scorer>> LoadScorer(const v1::Model& serialized,
                                                         const FeatureLayout& layout);

}  // namespace minrisk
