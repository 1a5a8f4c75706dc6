#include "core/training/train.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"
#include "core/models/model.h"
#include "core/models/novelty_model.h"
#include "core/schema/units.h"
#include "core/training/memory_estimate.h"
#include "core/training/score_profile.h"
#include "core/training/selection.h"
#include "core/training/summary.h"
#include "google/protobuf/text_format.h"
#include "tbb/parallel_for.h"

namespace minrisk {
namespace {

// The maximum row count for a self-contained family's hyperparameter search.
constexpr size_t kMaxSearchRows = 250'000;

// The model fields that do not depend on the selected configuration, except the profiles.
absl::StatusOr<v1::Model> MakeModelMetadata(const TrainingTable& training_table,
                                            const v1::TrainOptions& options) {
  const v1::Settings& settings = options.settings();
  v1::Model model;
  model.set_format_version(kModelFormat);
  model.mutable_classes()->Add(training_table.classes.begin(), training_table.classes.end());
  *model.mutable_features() = training_table.features;
  for (v1::Feature& feature : *model.mutable_features()) {
    const auto unit = options.units().find(feature.name());
    if (feature.has_number() && unit != options.units().end()) feature.set_unit(unit->second);
  }
  const double total = training_table.training_set.total_weight();
  for (const double weight : training_table.training_set.SumClassWeights())
    model.add_priors(weight / total);
  model.set_good_class(settings.good_class());
  ASSIGN_OR_RETURN(const size_t good_class, FindGoodClass(model));
  model.set_good_class(training_table.classes[good_class]);

  if (!options.no_label()) {
    v1::Points& points = *model.mutable_points();
    points.set_base_points(settings.has_base_points() ? settings.base_points() : 600);
    points.set_base_odds(settings.has_base_odds() ? settings.base_odds() : 50);
    points.set_points_to_double(settings.has_points_to_double() ? settings.points_to_double() : 20);
  }

  v1::TrainingSummary& summary = *model.mutable_training();
  *summary.mutable_options() = options;
  summary.mutable_options()->clear_units();  // The features have them.
  summary.set_rows(total);
  summary.mutable_notes()->Add(training_table.warnings.begin(), training_table.warnings.end());
  summary.mutable_identifiers()->Add(training_table.identifiers.begin(),
                                     training_table.identifiers.end());
  const bool has_explicit_good_class =
      settings.has_good_class() || MatchClass("good", training_table.classes) ||
      (training_table.classes.size() == 2 && MatchClass("bad", training_table.classes));
  if (!has_explicit_good_class && !options.no_label()) {
    if (!settings.monotone().empty()) {
      return InvalidArgumentError("monotone is about the odds of the good class. Say which of ",
                                  QuoteTexts(training_table.classes),
                                  " that is, with the setting good_class.");
    }
    summary.add_notes(
        absl::StrCat("A high score indicates ", QuoteText(model.good_class()),
                     ", the most common class. The setting good_class changes that."));
  }
  summary.set_data_hash(HashTrainingData(training_table));
  return model;
}

// Adds each feature's profile over `subsample`. Returns the numeric ranges, in original units.
std::vector<v1::Range> AddProfiles(const TrainingSet& full_set, const TrainingSet& subsample,
                                   v1::Model& model) {
  const size_t good_class = *FindGoodClass(model);
  v1::TrainingSummary& summary = *model.mutable_training();
  for (int f = 0; f < model.features_size(); ++f) summary.add_profiles();
  std::vector<v1::Range> ranges(subsample.layout.numeric_count);
  tbb::parallel_for(0, model.features_size(), [&](int f) {
    std::vector<WeightedValue> weighted_values;
    if (const int j = subsample.layout.features[f].numeric_index; j != FeatureLayout::kNone) {
      weighted_values = SumWeightsByValue(subsample.rows.numbers[j], subsample.weights);
      ranges[j] = ComputeFeatureRange(j, full_set, weighted_values, subsample.GetUnitWeight());
      if (model.features(f).unit() == kPercent) ExcludeFractions(ranges[j]);
    }
    *summary.mutable_profiles(f) =
        ComputeFeatureProfile(model.features(f), f, subsample, weighted_values, good_class);
  });
  return ranges;
}

// `sample` is in the model's encoded units, and `ranges` in original units.
absl::Status AddNoveltyModel(const TrainingSet& sample, std::span<const v1::Range> ranges,
                             uint64_t seed, const Progress& progress, v1::Model& model) {
  ASSIGN_OR_RETURN(*model.mutable_population(),
                   NoveltyModel::FitPopulation(sample, seed, progress));
  for (size_t j = 0; const v1::Feature& feature : model.features()) {
    if (!feature.has_number()) continue;
    ASSIGN_OR_RETURN(const NumberMap map, NumberMap::LoadFromProto(feature.number()));
    *model.mutable_population()->add_ranges() = EncodeRange(ranges[j++], map);
  }
  return absl::OkStatus();
}

// The cross-validated rows, and how the selected configuration is refitted to all rows.
struct ValidationPlan {
  enum class RefitMode : uint8_t { kNone, kReuseHyperparameters, kRetune };

  RowSelection rows;
  RefitMode refit_mode = RefitMode::kNone;
};

// `subsample` selects at most kMaxValidationRows rows of `sample`.
ValidationPlan PlanValidation(const TrainingSet& sample, RowSelection subsample,
                              std::span<const Family* const> families,
                              const v1::TrainOptions& options) {
  if (!UsesCrossValidation(options) || sample.size() <= kMaxValidationRows)
    return {std::move(subsample)};
  if (families.size() > 1 || !families[0]->skips_preprocessing) {
    return {std::move(subsample), ValidationPlan::RefitMode::kRetune};
  }
  // A self-contained family validates during its search, so a single one is searched only once.
  RowSelection search_rows = sample.SubsampleRows(kMaxSearchRows, options.settings().seed());
  if (sample.size() <= kMaxSearchRows) return {std::move(search_rows)};
  // Scales the weights so that the search does not overestimate the sample size.
  const double fraction =
      static_cast<double>(search_rows.rows.size()) / static_cast<double>(sample.size());
  for (double& weight : search_rows.weights) weight *= fraction;
  return {std::move(search_rows), ValidationPlan::RefitMode::kReuseHyperparameters};
}

void RecordSelection(const SelectionResult& selected, v1::Model& model) {
  v1::TrainingSummary& summary = *model.mutable_training();
  summary.mutable_notes()->Add(selected.warnings.begin(), selected.warnings.end());
  summary.mutable_comparison()->Add(selected.contenders.begin(), selected.contenders.end());
  if (selected.config.scaling == Scaling::kNormalScores) {
    summary.add_notes("Numbers are turned into normal scores.");
  }
  if (selected.config.overrides.ByteSizeLong() > 0) {
    std::string text;
    google::protobuf::TextFormat::PrintToString(selected.config.overrides, &text);
    summary.add_notes(
        absl::StrCat("Cross-validation prefers ", absl::StripAsciiWhitespace(text), "."));
  }
  if (selected.config.family->stores_rows)
    summary.add_notes("The model contains its training rows.");
  if (!selected.cv_result) return;
  *summary.mutable_out_of_fold() = selected.cv_result->metrics;
  if (const auto& calibration = selected.cv_result->calibration) {
    *model.mutable_calibration() = *calibration;
    summary.add_notes(
        absl::StrFormat("Calibration scales the evidence by %.3g.", calibration->slope()));
  }
}

}  // namespace

absl::StatusOr<v1::Model> TrainModel(Frame table, const v1::TrainOptions& options,
                                     const Progress& progress) {
  RETURN_IF_ERROR(CheckTrainOptions(options));
  ASSIGN_OR_RETURN(RowSelection rows, ReadWeights(table, options.weight()));
  const auto release = [&](const std::string& name) {
    if (!options.has_losses()) table.ReleaseColumn(name);  // A loss may be per unit of a feature.
  };
  ASSIGN_OR_RETURN(TrainingTable training_table,
                   ReadTrainingTable(table, std::move(rows), options,
                                     progress.MakeSubrange(0, 0.1, "reading the table"), release));
  return TrainModel(table, std::move(training_table), options, progress.MakeSubrange(0.1, 1));
}

absl::StatusOr<v1::Model> TrainModel(const Frame& table, TrainingTable training_table,
                                     const v1::TrainOptions& options, const Progress& progress) {
  ASSIGN_OR_RETURN(const std::vector<const Family*> families, ResolveFamilies(options));
  const uint64_t seed = options.settings().seed();
  RowSelection subsample = training_table.training_set.SubsampleRows(kMaxValidationRows, seed);
  ASSIGN_OR_RETURN(v1::Model metadata, MakeModelMetadata(training_table, options));
  const std::vector<v1::Range> ranges = AddProfiles(
      training_table.training_set, training_table.training_set.SelectSubset(subsample), metadata);

  const ValidationPlan plan =
      PlanValidation(training_table.training_set, std::move(subsample), families, options);
  std::unique_ptr<const PolicyLossEvaluator> loss_evaluator;
  if (options.has_losses()) {
    ASSIGN_OR_RETURN(loss_evaluator, PolicyLossEvaluator::CreateEvaluator(
                                         table, training_table, plan.rows, options.losses()));
  }
  training_table.labeled = {};
  training_table.merged_indices = std::vector<size_t>();
  const bool full_set = plan.refit_mode == ValidationPlan::RefitMode::kNone;
  TrainingSet validation_set = full_set ? std::exchange(training_table.training_set, {})
                                        : training_table.training_set.SelectSubset(plan.rows);
  ASSIGN_OR_RETURN(SelectionResult selected,
                   SelectBestCandidate(families, std::move(validation_set),
                                       {metadata, options, loss_evaluator.get()},
                                       progress.MakeSubrange(0, full_set ? 0.7 : 0.4)));
  if (plan.refit_mode == ValidationPlan::RefitMode::kReuseHyperparameters) {
    selected.trainer->SetFullTrainingSet(std::move(training_table.training_set));
  } else if (plan.refit_mode == ValidationPlan::RefitMode::kRetune) {
    ASSIGN_OR_RETURN(selected.trainer,
                     CandidateTrainer::CreateTrainer(
                         selected.config, std::move(training_table.training_set), metadata, options,
                         progress.MakeSubrange(0.4, 0.7, "choosing settings")));
  }
  ASSIGN_OR_RETURN(v1::Model model,
                   selected.trainer->FitModel(progress.MakeSubrange(0.7, 0.95, "fitting")));
  RecordSelection(selected, model);
  RETURN_IF_ERROR(AddNoveltyModel(selected.trainer->sample(), ranges, seed,
                                  progress.MakeSubrange(0.95, 0.98, "describing the rows"), model));
  if (selected.cv_result) {
    ASSIGN_OR_RETURN(
        *model.mutable_training()->mutable_score_profile(),
        ProfileScores(model, selected.trainer->sample(), plan.rows, *selected.cv_result,
                      progress.MakeSubrange(0.98, 1, "describing the rows")));
  }
  return model;
}

}  // namespace minrisk
