#include "core/models/generative/scorer.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/kernels/elementwise.h"
#include "core/models/gaussian/missing_patterns.h"
#include "core/models/generative/density.h"
#include "core/models/generative/shared_covariance.h"

namespace minrisk {
namespace {

class GenerativeScorer final : public Scorer {
 public:
  void AddClass(double prior, std::unique_ptr<const Density> density) {
    log_priors_.push_back(std::log(prior));
    densities_.push_back(std::move(density));
  }

  void SetLinear(std::unique_ptr<const Scorer> linear) { linear_ = std::move(linear); }

  void AddLogScores(const RowBlock& rows, ColumnsView<double> scores) const override {
    if (linear_ == nullptr) {
      AddLogJoints(rows, scores);
      return;
    }
    const MissingPatterns missing(rows.numbers);
    if (missing.empty()) {
      linear_->AddLogScores(rows, scores);
      return;
    }
    // A row's score must not depend on whether other rows in the block have missing values.
    Columns<double> mixed(scores.count, rows.size());
    Columns<double> joints(scores.count, rows.size());
    linear_->AddLogScores(rows, mixed.view());
    AddLogJoints(rows, joints.view());
    for (size_t c = 0; c < scores.count; ++c) {
      for (const IncompleteRow& row : missing.rows()) mixed[c][row.index] = joints[c][row.index];
      std::transform(scores[c], scores[c] + rows.size(), mixed[c], scores[c], std::plus());
    }
  }

  Columns<double> ComputeContributions(const RowBlock& rows, const FeatureLayout& layout,
                                       size_t classes) const override {
    Columns<double> contributions(layout.features.size() * classes, rows.size());
    for (size_t c = 0; c < classes; ++c) {
      const ColumnsView<double> class_view{contributions[c], contributions.view().stride * classes,
                                           layout.features.size(), rows.size()};
      if (!densities_[c]->AddLogConditionals(rows, layout, class_view)) {
        return Scorer::ComputeContributions(rows, layout, classes);
      }
    }
    return contributions;
  }

  Columns<double> ComputeLogDensities(const RowBlock& rows) const override {
    Columns<double> logs(densities_.size(), rows.size());
    for (size_t c = 0; c < densities_.size(); ++c) densities_[c]->AddLogDensity(rows, logs[c]);
    return logs;
  }

  std::span<const std::unique_ptr<const Density>> densities() const override { return densities_; }

  bool contains_rows() const override {
    return std::ranges::any_of(densities_, &Density::contains_rows);
  }

 private:
  void AddLogJoints(const RowBlock& rows, ColumnsView<double> scores) const {
    for (size_t c = 0; c < densities_.size(); ++c) {
      RescaleValues({scores[c], rows.size()}, 1, log_priors_[c]);
      densities_[c]->AddLogDensity(rows, scores[c]);
    }
  }

  std::vector<double> log_priors_;
  std::vector<std::unique_ptr<const Density>> densities_;
  std::unique_ptr<const Scorer> linear_;  // Null, or the fast path for complete rows.
};

}  // namespace

absl::StatusOr<std::unique_ptr<const Scorer>> LoadGenerativeScorer(const v1::Generative& serialized,
                                                                   std::span<const double> priors,
                                                                   const FeatureLayout& layout) {
  RETURN_IF_ERROR(CheckCount("densities", serialized.densities().size(), priors.size()));
  auto scorer = std::make_unique<GenerativeScorer>();
  for (int c = 0; c < serialized.densities_size(); ++c) {
    auto density = LoadDensity(serialized.densities(c), layout);
    RETURN_IF_ERROR(PrependLocation(absl::StrCat("densities[", c, "]"), density.status()));
    scorer->AddClass(priors[c], *std::move(density));
  }
  scorer->SetLinear(MakeEquivalentLinearScorer(serialized, priors, layout));
  return scorer;
}

absl::Status FitGenerativeModel(const TrainingSet& sample, const DensityFitter& fit,
                                const Progress& progress, v1::Model& model) {
  for (int c = 0; c < model.classes_size(); ++c) {
    absl::StatusOr<v1::Density> density =
        fit(sample.GatherClassRows(c), c, progress.MakeStep(c, sample.class_count));
    RETURN_IF_ERROR(PrependClassName(model.classes(c), density.status()));
    *model.mutable_generative()->add_densities() = *std::move(density);
  }
  return absl::OkStatus();
}

}  // namespace minrisk
