#include "core/analysis/evaluate.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/analysis/model_evaluator.h"
#include "core/analysis/splits.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/schema/cell.h"
#include "core/schema/rare_values.h"
#include "core/schema/units.h"
#include "core/training/summary.h"
#include "core/training/train.h"

namespace minrisk {
namespace {

constexpr int kMaxFolds = 20;

// An entry of ActionOutcome::rows, in the copies that are made until a job is stored.
constexpr size_t kBytesPerOutcomeCount = 400;

const v1::TrainOptions& GetTrainOptions(const EvaluationCandidate& candidate) {
  return candidate.model->metadata().training().options();
}

// Returns `options` with unset fields taken from the version's training options.
v1::EvaluateOptions ApplyTrainingDefaults(v1::EvaluateOptions options,
                                          const EvaluationCandidate& candidate, const Frame& table,
                                          Warnings& warnings) {
  const v1::TrainOptions& trained = GetTrainOptions(candidate);
  if (options.label().empty()) options.set_label(trained.label());
  if (options.weight().empty() && !trained.weight().empty() &&
      std::ranges::contains(table.ListColumnNames(), trained.weight())) {
    options.set_weight(trained.weight());
    warnings.push_back(
        absl::StrCat("Rows are weighted by ", QuoteText(trained.weight()), ", as in training."));
  }
  if (options.audit().empty()) {
    for (const std::string& name : trained.audit()) {
      if (std::ranges::contains(table.ListColumnNames(), name)) options.add_audit(name);
    }
  }
  return options;
}

// The version's training options, restricted to its features except the group, time and audit
// columns.
v1::TrainOptions MakeRetrainOptions(const EvaluationCandidate& candidate,
                                    const v1::EvaluateOptions& options, const Frame& table) {
  const v1::TrainOptions& trained = GetTrainOptions(candidate);
  const std::vector<std::string> features = candidate.model->layout().ListFeatureNames();
  v1::TrainOptions retrain_options = trained;
  retrain_options.set_label(options.label());
  retrain_options.clear_weight();
  retrain_options.clear_ignore();
  retrain_options.clear_audit();
  retrain_options.clear_categorical();
  retrain_options.clear_text();
  // A version that "auto" selected is retrained with the selected family.
  retrain_options.set_family(candidate.model->metadata().family());
  retrain_options.clear_losses();
  retrain_options.mutable_settings()->clear_families();
  retrain_options.mutable_settings()->clear_distribution();
  retrain_options.mutable_settings()->set_good_class(candidate.model->metadata().good_class());
  for (const std::string& name : table.ListColumnNames()) {
    if (std::ranges::contains(trained.categorical(),
                              name == options.label() ? trained.label() : name)) {
      retrain_options.add_categorical(name);
    }
    const bool excluded = name == options.group() || name == options.time() ||
                          std::ranges::contains(options.audit(), name);
    if (name == options.label()) continue;
    v1::Settings& settings = *retrain_options.mutable_settings();
    if (excluded || !std::ranges::contains(features, name)) {
      retrain_options.add_ignore(name);
      settings.mutable_monotone()->erase(name);
      settings.mutable_widths()->erase(name);
      continue;
    }
    if (std::ranges::contains(trained.text(), name)) retrain_options.add_text(name);
    if (const auto& requested = trained.settings().distribution(); requested.contains(name)) {
      (*settings.mutable_distribution())[name] = requested.at(name);
    }
  }
  return retrain_options;
}

// The rows that have a weight and a label.
struct LabeledRows {
  RowSelection rows;
  std::vector<int32_t> labels;  // Per row of the table.
};

absl::StatusOr<LabeledRows> ReadLabeledRows(const Frame& table, const v1::EvaluateOptions& options,
                                            std::span<const std::string> classes,
                                            Warnings& warnings) {
  ASSIGN_OR_RETURN(const RowSelection weighted, ReadWeights(table, options.weight()));
  ASSIGN_OR_RETURN(
      const TypedColumn column,
      ColumnReader(table, weighted, warnings).ReadLevels(options.label(), MergeMode::kNone));
  const std::vector<std::string> raw_values = ListLevels(column.feature);
  std::vector<std::optional<size_t>> class_indices(raw_values.size());
  LabeledRows labeled{{}, std::vector<int32_t>(table.row_count())};
  CellErrorCollector errors;
  for (size_t i = 0; i < weighted.rows.size() && !errors.full(); ++i) {
    if (std::isnan(column.values[i])) continue;
    const auto value_index = static_cast<size_t>(column.values[i]);
    if (!class_indices[value_index])
      class_indices[value_index] = MatchClass(raw_values[value_index], classes);
    if (class_indices[value_index]) {
      labeled.rows.AddRow(weighted.rows[i], weighted.weights[i]);
      labeled.labels[weighted.rows[i]] = static_cast<int32_t>(*class_indices[value_index]);
    } else if (!IsMissingMarker(raw_values[value_index])) {
      errors.AddError(
          table.GetRowNumber(weighted.rows[i]), options.label(),
          absl::StrCat(QuoteText(raw_values[value_index]), " is not one of the model's classes, ",
                       QuoteTexts(classes), ". Correct it, or leave it empty."));
    }
  }
  if (labeled.rows.rows.empty() && errors.empty())
    errors.AddError({}, options.label(), "no row has a label.");
  RETURN_IF_ERROR(errors.status());
  if (const size_t unlabeled_count = weighted.rows.size() - labeled.rows.rows.size();
      unlabeled_count > 0) {
    warnings.push_back(absl::StrCat("Rows with no label, left out: ", unlabeled_count, "."));
  }
  return labeled;
}

// One fold's rows, by their indices in the table.
struct FoldRows {
  RowSelection training;
  RowSelection scored;
};

// The rows of an evaluation, split into folds.
struct EvaluationSplit {
  std::vector<FoldRows> folds;
  RowSelection scored;                // The scored rows of all folds, concatenated.
  std::vector<size_t> group_indices;  // Per scored row, if rows are grouped.
};

EvaluationSplit MakeEvaluationSplit(const RowSelection& rows, const Splits& splits) {
  EvaluationSplit split;
  for (int f = 0; f < splits.fold_count; ++f) {
    FoldRows& fold = split.folds.emplace_back();
    for (size_t i = 0; i < rows.rows.size(); ++i) {
      const double held_out_fraction = splits.GetHeldOutFraction(f, i);
      if (held_out_fraction < 1)
        fold.training.AddRow(rows.rows[i], (1 - held_out_fraction) * rows.weights[i]);
      if (held_out_fraction == 0) continue;
      fold.scored.AddRow(rows.rows[i], held_out_fraction * rows.weights[i]);
      split.scored.AddRow(rows.rows[i], held_out_fraction * rows.weights[i]);
      if (!splits.group_indices.empty()) split.group_indices.push_back(splits.group_indices[i]);
    }
  }
  return split;
}

absl::StatusOr<std::vector<TypedColumn>> ReadAuditColumns(const Frame& table,
                                                          const RowSelection& rows,
                                                          const v1::EvaluateOptions& options,
                                                          const Model& model, Warnings& warnings) {
  std::vector<TypedColumn> columns;
  for (const std::string& name : options.audit()) {
    std::vector<std::string> grid_names = model.layout().ListFeatureNames();
    if (!std::ranges::contains(grid_names, name)) grid_names.push_back(name);
    grid_names.push_back(options.label());
    ASSIGN_OR_RETURN(const bool is_frequency_table, IsFrequencyTable(table, rows, grid_names));
    ASSIGN_OR_RETURN(
        columns.emplace_back(),
        ColumnReader(table, rows, warnings, is_frequency_table).ReadPooledColumn(name));
  }
  return columns;
}

// Retrains `version` on `rows`. The result has the class names of `version`.
absl::StatusOr<std::shared_ptr<const Model>> RetrainModel(const Frame& table,
                                                          const RowSelection& rows,
                                                          const Model& version,
                                                          const v1::TrainOptions& options,
                                                          const Progress& progress) {
  ASSIGN_OR_RETURN(TrainingTable training_table,
                   ReadTrainingTable(table, rows, options, progress.MakeSubrange(0, 0.1)));
  if (training_table.classes.size() != version.classes().size()) {
    return InvalidArgumentError(
        "the rows to train on have only the classes ", QuoteTexts(training_table.classes),
        ". Provide more rows of the others, or divide the rows another way.");
  }
  for (std::string& name : training_table.classes) {
    if (const auto match = MatchClass(name, version.classes())) name = version.classes()[*match];
  }
  ASSIGN_OR_RETURN(const v1::Model serialized, TrainModel(table, std::move(training_table), options,
                                                          progress.MakeSubrange(0.1, 1)));
  return Model::Load(serialized);
}

// Warns of conditions that make the metrics of `candidate` misleading.
void AddEvaluationWarnings(const EvaluationCandidate& candidate, const Frame& table,
                           const RowSelection& rows, const v1::EvaluateOptions& options,
                           Warnings& warnings) {
  const std::vector<std::string> features = candidate.model->layout().ListFeatureNames();
  std::vector<std::string> excluded(options.audit().begin(), options.audit().end());
  excluded.insert(excluded.end(), {options.group(), options.time()});
  for (const std::string& name : excluded) {
    if (!std::ranges::contains(features, name)) continue;
    warnings.push_back(
        absl::StrCat(candidate.name, " learned from ", QuoteText(name),
                     RequiresRetraining(options) ? ", and is trained without it here." : ".",
                     " To keep a column out of a version, audit or ignore it in training."));
  }
  const v1::TrainingSummary& summary = candidate.model->metadata().training();
  const double total = std::accumulate(rows.weights.begin(), rows.weights.end(), 0.0);
  if (RequiresRetraining(options) || std::abs(total - summary.rows()) > 1e-9 * total) return;
  v1::EvaluateOptions as_trained;
  as_trained.set_label(options.label());
  const auto training_table =
      ReadTrainingTable(table, rows, MakeRetrainOptions(candidate, as_trained, table), {});
  if (training_table.ok() && HashTrainingData(*training_table) == summary.data_hash()) {
    warnings.push_back(
        candidate.name +
        " was trained on these same rows, so its metrics are optimistic. Use other rows, "
        "or cross-validate.");
  }
}

std::string FormatPriorsWarning(const NumbersByName& priors) {
  std::map<std::string, double> sorted;
  for (const auto& [name, prior] : priors) sorted[QuoteText(name)] = prior;
  return absl::StrCat("Priors in place of the model's own: ",
                      absl::StrJoin(sorted, ", ", absl::PairFormatter(" ")), ".");
}

absl::Status CheckSplitOptions(const v1::EvaluateOptions& options) {
  if (options.folds() != 0 && (options.folds() < 2 || options.folds() > kMaxFolds)) {
    return InvalidArgumentError("folds is ", options.folds(), ". Specify a number from 2 to ",
                                kMaxFolds, ".");
  }
  if (!options.time().empty() && (options.folds() != 0 || !options.group().empty())) {
    return InvalidArgumentError("time divides the rows by itself. Omit folds and group, or time.");
  }
  const bool is_fraction = options.latest() > 0 && options.latest() < 1;
  if (options.has_latest() && (options.time().empty() || !is_fraction)) {
    return InvalidArgumentError("latest needs a time column, and a fraction between 0 and 1.");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckEvaluation(std::span<const EvaluationCandidate> candidates, const Policy* policy,
                             const v1::EvaluateOptions& options) {
  if (candidates.empty() || candidates.size() > 2)
    return InvalidArgumentError("name one version, or two.");
  RETURN_IF_ERROR(CheckSplitOptions(options));
  RETURN_IF_ERROR(candidates[0].model->RequireClasses());
  if (options.label().empty() && GetTrainOptions(candidates[0]).label().empty()) {
    return InvalidArgumentError("no label is given. Name the column of classes.");
  }
  const std::span<const std::string> classes = candidates[0].model->classes();
  RETURN_IF_ERROR(ReadPriors(options.priors(), classes).status());
  for (const EvaluationCandidate& candidate : candidates) {
    if (!std::ranges::is_permutation(candidate.model->classes(), classes)) {
      return InvalidArgumentError(
          candidate.name, " has the classes ", QuoteTexts(candidate.model->classes()), ", but ",
          candidates[0].name, " has ", QuoteTexts(classes), ", so they cannot be compared.");
    }
    const std::vector<std::string> conflicts =
        DescribeScaleMismatches(candidate.model->metadata(), candidates[0].model->metadata());
    if (!conflicts.empty()) {
      return InvalidArgumentError(candidate.name, " cannot be evaluated on the same rows as ",
                                  candidates[0].name, ": ", conflicts.front(),
                                  ". Evaluate each on rows in its training units.");
    }
    if (!RequiresRetraining(options)) continue;
    if (!candidate.model->metadata().training().has_options()) {
      return InvalidArgumentError(candidate.name,
                                  " has no training options, so it cannot be retrained. ",
                                  "Omit folds, group and time.");
    }
    RETURN_IF_ERROR(PrependLocation(candidate.name, CheckTrainOptions(GetTrainOptions(candidate))));
  }
  return policy == nullptr ? absl::OkStatus() : policy->MatchClasses(classes).status();
}

absl::StatusOr<v1::Evaluation> EvaluateModels(const Frame& table,
                                              std::span<const EvaluationCandidate> candidates,
                                              const Policy* policy,
                                              const v1::EvaluateOptions& requested,
                                              const Progress& progress) {
  RETURN_IF_ERROR(CheckEvaluation(candidates, policy, requested));
  const Model& reference = *candidates[0].model;
  Warnings warnings;
  const v1::EvaluateOptions options =
      ApplyTrainingDefaults(requested, candidates[0], table, warnings);
  ASSIGN_OR_RETURN(const LabeledRows labeled,
                   ReadLabeledRows(table, options, reference.classes(), warnings));
  for (const EvaluationCandidate& candidate : candidates) {
    // Retraining would otherwise proceed without a feature that the table lacks.
    RETURN_IF_ERROR(table.SelectRows(candidate.model->layout().ListFeatureNames(), {}).status());
    AddEvaluationWarnings(candidate, table, labeled.rows, options, warnings);
  }
  ASSIGN_OR_RETURN(
      const Splits splits,
      SplitRows(table, labeled.rows, options, MakeRetrainOptions(candidates[0], options, table)));
  const EvaluationSplit split = MakeEvaluationSplit(labeled.rows, splits);
  ASSIGN_OR_RETURN(const std::vector<TypedColumn> audited,
                   ReadAuditColumns(table, split.scored, options, reference, warnings));
  if (policy != nullptr) {
    RETURN_IF_ERROR(progress.CheckMemory(candidates.size() * policy->actions().size() *
                                         reference.classes().size() * kBytesPerOutcomeCount));
  }

  v1::Evaluation evaluation;
  evaluation.set_method(splits.method);
  std::vector<EvaluationRecord> records;
  for (const EvaluationCandidate& candidate : candidates) {
    ModelEvaluator evaluator(table, labeled.labels, reference, policy, options.priors(),
                             split.scored.rows.size());
    const Progress candidate_progress =
        progress.MakeStep(records.size(), candidates.size()).MakeSubrange(0, 1, "evaluating");
    for (size_t f = 0; f < split.folds.size(); ++f) {
      const auto& [training, scored] = split.folds[f];
      const Progress step = candidate_progress.MakeStep(f, split.folds.size());
      std::shared_ptr<const Model> retrained;
      if (RequiresRetraining(options)) {
        ASSIGN_OR_RETURN(retrained, RetrainModel(table, training, *candidate.model,
                                                 MakeRetrainOptions(candidate, options, table),
                                                 step.MakeSubrange(0, 0.9)));
      }
      RETURN_IF_ERROR(evaluator.ScoreSplit(retrained ? *retrained : *candidate.model, scored,
                                           step.MakeSubrange(retrained ? 0.9 : 0, 1)));
    }
    const EvaluationRecord& record = records.emplace_back(std::move(evaluator).TakeRecord());
    v1::Assessment& assessment = *evaluation.add_assessments();
    assessment.set_model(candidate.name);
    *assessment.mutable_metrics() = ComputeMetrics(record.rows);
    if (policy != nullptr) {
      *assessment.mutable_outcomes() = SumOutcomes(record, policy->actions(), reference.classes());
    }
    for (const TypedColumn& column : audited) {
      for (v1::AuditGroup& group : ComputeAuditGroups(record, column))
        *assessment.add_audit() = std::move(group);
    }
  }
  if (records.size() == 2) {
    for (v1::Difference& difference :
         CompareEvaluations(records[0], records[1], split.group_indices)) {
      *evaluation.add_differences() = std::move(difference);
    }
  }
  if (!options.priors().empty()) warnings.push_back(FormatPriorsWarning(options.priors()));
  evaluation.mutable_notes()->Add(warnings.begin(), warnings.end());
  return evaluation;
}

}  // namespace minrisk
