#include "core/models/model.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/kernels/elementwise.h"
#include "core/models/calibration.h"
#include "core/models/novelty_model.h"
#include "core/models/scorer.h"
#include "core/schema/encoder.h"
#include "core/schema/training_table.h"

namespace minrisk {
namespace {

absl::Status CheckFormat(int version) {
  if (version > kModelFormat) {
    return absl::FailedPreconditionError(absl::StrCat("the model has format_version ", version,
                                                      ", and this build reads up to ", kModelFormat,
                                                      ". Upgrade minrisk."));
  }
  if (version < 1)
    return InvalidArgumentError("format_version is missing. Set it to ", kModelFormat, ".");
  return absl::OkStatus();
}

absl::Status CheckPoints(const v1::Points& points) {
  if (std::isfinite(points.base_points()) && std::isnormal(points.base_odds()) &&
      points.base_odds() > 0 && points.points_to_double() > 0 &&
      points.points_to_double() < 1e100) {
    return absl::OkStatus();
  }
  return InvalidArgumentError(
      "points needs finite base_points, and base_odds and points_to_double above 0.");
}

v1::Model ExtractMetadata(const v1::Model& serialized) {
  v1::Model metadata;
  metadata.set_format_version(serialized.format_version());
  metadata.set_family(serialized.family());
  *metadata.mutable_classes() = serialized.classes();
  *metadata.mutable_priors() = serialized.priors();
  *metadata.mutable_features() = serialized.features();
  for (v1::Feature& feature : *metadata.mutable_features()) {
    if (feature.has_text()) *feature.mutable_text() = v1::TextFeature();
  }
  if (serialized.has_training()) *metadata.mutable_training() = serialized.training();
  if (serialized.has_points()) *metadata.mutable_points() = serialized.points();
  if (serialized.has_calibration()) *metadata.mutable_calibration() = serialized.calibration();
  return metadata;
}

}  // namespace

absl::StatusOr<size_t> FindGoodClass(const v1::Model& serialized) {
  const std::vector<std::string> classes(serialized.classes().begin(), serialized.classes().end());
  const bool named = !serialized.good_class().empty();
  if (const auto match = MatchClass(named ? serialized.good_class() : "good", classes))
    return *match;
  if (named) {
    return InvalidArgumentError("good_class is ", QuoteText(serialized.good_class()),
                                ", but the classes are ", QuoteTexts(classes), ".");
  }
  if (const auto bad = MatchClass("bad", classes); bad && classes.size() == 2) return 1 - *bad;
  const std::span<const double> priors = AsSpan(serialized.priors());
  return std::ranges::max_element(priors) - priors.begin();
}

absl::StatusOr<std::shared_ptr<const Model>> Model::Load(const v1::Model& serialized) {
  RETURN_IF_ERROR(CheckFormat(serialized.format_version()));
  auto model = std::make_shared<Model>();
  model->classes_.assign(serialized.classes().begin(), serialized.classes().end());
  if (model->classes_.empty() || model->classes_.size() > kMaxClasses) {
    return InvalidArgumentError("classes has ", model->classes_.size(), " entries, and needs 1 to ",
                                kMaxClasses, ".");
  }
  RETURN_IF_ERROR(CheckNames("classes", model->classes_));
  ASSIGN_OR_RETURN(Encoder encoder, Encoder::LoadFromProto(serialized.features()));
  model->encoder_ = std::make_unique<Encoder>(std::move(encoder));
  model->layout_ = &model->encoder_->layout();
  ASSIGN_OR_RETURN(model->scorer_, LoadScorer(serialized, model->layout()));
  ASSIGN_OR_RETURN(model->good_class_, FindGoodClass(serialized));
  if (serialized.has_points()) RETURN_IF_ERROR(CheckPoints(serialized.points()));
  if (serialized.has_calibration()) {
    RETURN_IF_ERROR(PrependLocation(
        "calibration", CheckCalibration(serialized.calibration(), model->classes_.size())));
  }
  if (serialized.has_population()) {
    absl::StatusOr<NoveltyModel> population =
        NoveltyModel::LoadFromProto(serialized.population(), model->layout());
    RETURN_IF_ERROR(PrependLocation("population", population.status()));
    model->novelty_model_ = std::make_unique<NoveltyModel>(*std::move(population));
  }
  model->metadata_ = ExtractMetadata(serialized);
  model->metadata_.set_good_class(model->classes_[model->good_class_]);
  return model;
}

Model::Model() = default;
Model::~Model() = default;

bool Model::contains_rows() const { return scorer_->contains_rows(); }

absl::Status Model::RequireClasses() const {
  if (classes_.size() > 1) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the model was trained with no label, so it has no classes to predict. Request its "
      "density or a sample, or train it with a label.");
}

Columns<double> Model::ComputeLogScores(const RowBlock& rows,
                                        std::span<const double> priors) const {
  Columns<double> scores(classes_.size(), rows.size());
  scorer_->AddLogScores(rows, scores.view());
  if (metadata_.has_calibration()) ApplyCalibration(metadata_.calibration(), scores.view());
  for (size_t c = 0; c < priors.size(); ++c) {
    RescaleValues({scores[c], rows.size()}, 1, std::log(priors[c] / AsSpan(metadata_.priors())[c]));
  }
  return scores;
}

Columns<double> Model::ComputePosteriors(const RowBlock& rows, std::span<const double> priors,
                                         std::span<uint32_t> flags) const {
  Columns<double> scores = ComputeLogScores(rows, priors);
  NormalizeScores(scores.view(), priors.empty() ? AsSpan(metadata_.priors()) : priors, flags);
  return scores;
}

Columns<double> Model::ScoreCompletions(const EncodedRows& rows, size_t row,
                                        const Columns<double>& memberships,
                                        std::span<const size_t> features,
                                        std::span<const double> priors) const {
  EncodedRows copies = rows.GatherRows(std::vector<size_t>(NoveltyModel::kDrawCount, row));
  for (const size_t f : features)
    novelty_model_->DrawFeature(layout().features[f], memberships, row, copies);
  return ComputePosteriors(copies.block(0), priors, {});
}

Columns<double> Model::ComputeContributions(const RowBlock& rows) const {
  Columns<double> contributions = scorer_->ComputeContributions(rows, layout(), classes_.size());
  const double slope = metadata_.has_calibration() ? metadata_.calibration().slope() : 1;
  for (size_t j = 0; j < contributions.count(); ++j) {
    for (double& contribution : std::span(contributions[j], rows.size())) {
      contribution *= slope;
      // NaN means zero probability both with and without the feature, so the contribution is 0.
      if (std::isnan(contribution)) contribution = 0;
    }
  }
  return contributions;
}

void Model::ComputePoints(const Columns<double>& posteriors, std::span<double> points) const {
  constexpr double kMinProbability = 1e-300;
  for (size_t i = 0; i < points.size(); ++i) {
    double bad = kMinProbability;
    for (size_t c = 0; c < classes_.size(); ++c) {
      if (c != good_class_) bad += posteriors[c][i];
    }
    points[i] = (posteriors[good_class_][i] + kMinProbability) / bad;
  }
  ApplyLog(points);
  const v1::Points& scale = metadata_.points();
  const double slope = scale.points_to_double() / std::numbers::ln2;
  RescaleValues(points, slope, scale.base_points() - slope * std::log(scale.base_odds()));
}

}  // namespace minrisk
