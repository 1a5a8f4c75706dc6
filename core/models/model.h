#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

// Internal types. Only the core and the server include their definitions.
template <typename T>
class Columns;
class Encoder;
struct FeatureLayout;
class NoveltyModel;
struct RowBlock;
struct EncodedRows;
class Scorer;

// The newest v1::Model::format_version that this build reads, and the one that it writes.
inline constexpr int kModelFormat = 1;

// Returns the index of `serialized.good_class`, or of the default class if that is empty.
// InvalidArgument if it matches no class. Requires a prior per class.
absl::StatusOr<size_t> FindGoodClass(const v1::Model& serialized);

// A validated model, ready to score. Immutable, so any number of threads may share one. Where a
// method takes `priors`, they replace the model's own, unless they are empty.
class Model {
 public:
  // Validates `serialized`. Returns InvalidArgument that names the invalid field, or
  // FailedPrecondition for a format_version above kModelFormat.
  static absl::StatusOr<std::shared_ptr<const Model>> Load(const v1::Model& serialized);

  Model();
  ~Model();

  // The serialized model without its parameters, population and vocabularies.
  const v1::Model& metadata() const { return metadata_; }

  std::span<const std::string> classes() const { return classes_; }
  size_t good_class() const { return good_class_; }
  const Encoder& encoder() const { return *encoder_; }
  const FeatureLayout& layout() const { return *layout_; }
  // Null if the model has none.
  const NoveltyModel* novelty_model() const { return novelty_model_.get(); }

  const Scorer& scorer() const { return *scorer_; }

  // FailedPrecondition, with the remedy, if the model was trained with no label.
  absl::Status RequireClasses() const;

  // Whether the parameters include training rows.
  bool contains_rows() const;

  // The calibrated log of P(class | row), up to a constant for the row: a column per class.
  Columns<double> ComputeLogScores(const RowBlock& rows, std::span<const double> priors) const;

  // P(class | row), a column per class: finite and summing to 1, even for extreme outliers. A row
  // at which every class has zero density gets the priors, and FLAG_ZERO_DENSITY in `flags`.
  Columns<double> ComputePosteriors(const RowBlock& rows, std::span<const double> priors,
                                    std::span<uint32_t> flags) const;

  // Returns the posteriors of NoveltyModel::kDrawCount completions of rows[row], in which
  // `features` are sampled given the row's component `memberships`. Requires a novelty model.
  Columns<double> ScoreCompletions(const EncodedRows& rows, size_t row,
                                   const Columns<double>& memberships,
                                   std::span<const size_t> features,
                                   std::span<const double> priors) const;

  // Scorer::ComputeContributions, calibrated.
  Columns<double> ComputeContributions(const RowBlock& rows) const;

  // Converts each row of `posteriors` to `points`. Requires metadata().has_points().
  void ComputePoints(const Columns<double>& posteriors, std::span<double> points) const;

 private:
  v1::Model metadata_;
  std::vector<std::string> classes_;
  size_t good_class_ = 0;
  std::unique_ptr<const Encoder> encoder_;
  const FeatureLayout* layout_ = nullptr;  // Owned by encoder_.
  std::unique_ptr<const Scorer> scorer_;
  std::unique_ptr<const NoveltyModel> novelty_model_;
};

}  // namespace minrisk
