#include "core/pipeline/pipeline.h"

#include <utility>

#include "core/base/status_macros.h"
#include "core/schema/encoder.h"

namespace minrisk {
namespace {

std::vector<size_t> ListSourceFeatures(std::span<const UnfetchedSource> sources) {
  std::vector<size_t> features;
  for (const UnfetchedSource& source : sources) features.append_range(source.features);
  return features;
}

// A decision based only on the prior would be mistaken for one based on the applicant's data.
void RejectEmptyRows(const RowScorer& scorer, const Frame& frame, CellErrorCollector& errors) {
  for (size_t row = 0; row < frame.row_count(); ++row) {
    if (scorer.model().encoder().HasUsableValue(scorer.fields(), row)) continue;
    errors.AddError(
        frame.GetRowNumber(row), "",
        "no feature has a usable value. Provide at least one number, or one category that the "
        "model knows.");
    if (errors.full()) return;
  }
}

}  // namespace

absl::StatusOr<Pipeline> CompilePipeline(const Model& model, const Policy& policy) {
  RETURN_IF_ERROR(model.RequireClasses());
  ASSIGN_OR_RETURN(CompiledPolicy compiled,
                   CompilePolicy(policy, model.classes(), model.good_class()));
  return Pipeline{&model, std::move(compiled)};
}

BoundPipeline::BoundPipeline(const Pipeline& pipeline, const Frame& frame,
                             std::vector<double> priors,
                             std::vector<UnfetchedSource> unfetched_sources,
                             CellErrorCollector& errors)
    : unfetched_sources_(std::move(unfetched_sources)),
      scorer_(*pipeline.model, frame, std::move(priors), ListSourceFeatures(unfetched_sources_),
              errors),
      selector_(pipeline.policy, frame, errors) {}

absl::StatusOr<BoundPipeline> BoundPipeline::BindFrame(const Pipeline& pipeline, const Frame& frame,
                                                       const DecideOptions& options) {
  ASSIGN_OR_RETURN(
      std::vector<UnfetchedSource> sources,
      FindUnfetchedSources(*pipeline.model, *pipeline.policy.policy, options.unfetched_sources));
  ASSIGN_OR_RETURN(std::vector<double> priors,
                   ReadPriors(options.priors, pipeline.model->classes()));
  CellErrorCollector errors;
  BoundPipeline bound(pipeline, frame, std::move(priors), std::move(sources), errors);
  if (errors.empty() && !options.allow_empty_rows) RejectEmptyRows(bound.scorer_, frame, errors);
  RETURN_IF_ERROR(errors.status());
  bound.with_reasons_ = options.with_reasons;
  return bound;
}

Decisions BoundPipeline::DecideBlock(size_t first_row, size_t row_count) const {
  Decisions decisions;
  const Predictions& predictions = decisions.predictions = scorer_.ScoreBlock(first_row, row_count);
  decisions.selected =
      selector_.SelectActions(predictions.posteriors, first_row, predictions.flags);
  if (with_reasons_) {
    decisions.reasons =
        FindReasons(scorer_.model(), scorer_.priors(), selector_, predictions.encoded_rows,
                    first_row, decisions.selected.actions);
  }
  for (const UnfetchedSource& source : unfetched_sources_) {
    decisions.source_values.push_back(ComputeValueOfInformation(
        source, scorer_.model(), scorer_.priors(), selector_, predictions.encoded_rows, first_row));
  }
  return decisions;
}

absl::Status BoundPipeline::DecideRows(const Progress& progress,
                                       absl::FunctionRef<void(const Decisions&)> consume) const {
  const bool rescores_rows = with_reasons_ || !unfetched_sources_.empty();
  return ForEachBlock(
      scorer_.row_count(), rescores_rows ? kSmallBlockRows : kBlockRows, progress,
      [&](size_t first_row, size_t row_count) { consume(DecideBlock(first_row, row_count)); });
}

}  // namespace minrisk
