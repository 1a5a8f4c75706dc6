// Predict and Decide. Only the functions that write a response differ between a row and a batch.
#include <ranges>

#include "core/analysis/drift_counter.h"
#include "core/base/status_macros.h"
#include "core/pipeline/pipeline.h"
#include "core/wire/frames.h"
#include "core/wire/inference.h"
#include "core/wire/writers.h"

namespace minrisk {
namespace {

template <typename Response>
concept BatchResponse = requires(Response response) { response.scores(); };

// Sizes a batch's fields, so that threads can write different blocks to them.
template <typename Response>
void AllocatePredictions(const RowScorer& scorer, Response& response) {
  if constexpr (BatchResponse<Response>) {
    const Model& model = scorer.model();
    AddColumns(model.classes(), scorer.row_count(), *response.mutable_posterior());
    ResizeField(*response.mutable_flags(), scorer.row_count());
    if (model.metadata().has_points()) ResizeField(*response.mutable_scores(), scorer.row_count());
    if (model.novelty_model() != nullptr)
      ResizeField(*response.mutable_novelties(), scorer.row_count());
  }
}

template <typename Response>
void WritePredictions(const Model& model, const Predictions& predictions, Response& response) {
  WriteRow(model.classes(), predictions.posteriors, *response.mutable_posterior());
  WriteFlags(predictions.flags[0], *response.mutable_flags());
  if (model.metadata().has_points()) {
    double score = 0;
    model.ComputePoints(predictions.posteriors, {&score, 1});
    response.set_score(score);
  }
  if (model.novelty_model() != nullptr) response.set_novelty(predictions.novelty[0][0]);
}

template <BatchResponse Response>
void WritePredictions(const Model& model, const Predictions& predictions, Response& response) {
  const size_t first_row = predictions.first_row;
  const size_t row_count = predictions.row_count();
  CopyColumns(predictions.posteriors, first_row, *response.mutable_posterior());
  CopyBlock(predictions.flags.data(), row_count, first_row, *response.mutable_flags());
  if (model.metadata().has_points()) {
    model.ComputePoints(predictions.posteriors,
                        {response.mutable_scores()->mutable_data() + first_row, row_count});
  }
  if (model.novelty_model() != nullptr) {
    CopyBlock(predictions.novelty[0], row_count, first_row, *response.mutable_novelties());
  }
}

void WriteReasons(const RowReasons& reasons,
                  google::protobuf::RepeatedPtrField<v1::Reason>& messages) {
  for (const Reason& reason : reasons) {
    v1::Reason& message = *messages.Add();
    message.set_feature(*reason.feature);
    message.set_push(reason.push);
    if (reason.wording == nullptr) continue;
    message.set_code(reason.wording->code());
    message.set_text(reason.wording->text());
  }
}

template <typename Response>
void AllocateDecisions(const BoundPipeline& pipeline, Response& response) {
  const size_t row_count = pipeline.scorer().row_count();
  AllocatePredictions(pipeline.scorer(), response);
  for (const UnfetchedSource& unfetched : pipeline.unfetched_sources()) {
    auto& advice = *response.add_advice();
    advice.set_source(unfetched.source->name());
    advice.set_price(unfetched.source->price());
    if constexpr (BatchResponse<Response>) {
      ResizeField(*advice.mutable_values(), row_count);
      ResizeField(*advice.mutable_buy(), row_count);
    }
  }
  if constexpr (BatchResponse<Response>) {
    const std::span<const std::string> actions = pipeline.selector().policy().actions();
    AddColumns(actions, row_count, *response.mutable_risks());
    response.mutable_actions()->mutable_dictionary()->Add(actions.begin(), actions.end());
    ResizeField(*response.mutable_actions()->mutable_codes(), row_count);
    for (size_t row = 0; pipeline.with_reasons() && row < row_count; ++row) response.add_reasons();
  }
}

void WriteDecisions(const BoundPipeline& pipeline, const Decisions& decisions,
                    v1::DecideResponse& response) {
  const std::span<const std::string> actions = pipeline.selector().policy().actions();
  response.set_action(actions[decisions.selected.actions[0]]);
  WriteRow(actions, decisions.selected.risks, *response.mutable_risks());
  if (pipeline.with_reasons()) WriteReasons(decisions.reasons[0], *response.mutable_reasons());
  for (int index = 0; const auto& values : decisions.source_values) {
    v1::Advice& advice = *response.mutable_advice(index);
    advice.set_value(values[0]);
    advice.set_buy(pipeline.unfetched_sources()[index++].IsWorthBuying(values[0]));
  }
}

void WriteDecisions(const BoundPipeline& pipeline, const Decisions& decisions,
                    v1::DecideBatchResponse& response) {
  const size_t first_row = decisions.predictions.first_row;
  const auto& [risks, actions] = decisions.selected;
  CopyBlock(actions.data(), actions.size(), first_row,
            *response.mutable_actions()->mutable_codes());
  CopyColumns(risks, first_row, *response.mutable_risks());
  for (auto row = static_cast<int>(first_row); const RowReasons& reasons : decisions.reasons) {
    WriteReasons(reasons, *response.mutable_reasons(row++)->mutable_reasons());
  }
  for (const auto [index, source] : std::views::enumerate(pipeline.unfetched_sources())) {
    v1::BatchAdvice& advice = *response.mutable_advice(static_cast<int>(index));
    for (auto row = static_cast<int>(first_row);
         const double value : decisions.source_values[index]) {
      advice.set_values(row, value);
      advice.set_buy(row++, source.IsWorthBuying(value));
    }
  }
}

template <typename Request, typename Response>
absl::Status ServePredictions(const Model& model, const Request& request, Response& response,
                              const Progress& progress) {
  ASSIGN_OR_RETURN(const Frame frame, MakeRequestFrame(request));
  RETURN_IF_ERROR(model.RequireClasses());
  ASSIGN_OR_RETURN(const RowScorer scorer, RowScorer::BindFrame(model, frame, request.priors()));
  AllocatePredictions(scorer, response);
  return scorer.ScoreRows(progress, [&](const Predictions& predictions) {
    WritePredictions(model, predictions, response);
  });
}

}  // namespace

template <typename Request, typename Response>
absl::Status ServeDecisions(const Model& model, const Policy& policy, const Request& request,
                            Response& response, const ServingOptions& options) {
  ASSIGN_OR_RETURN(const Frame frame, MakeRequestFrame(request));
  ASSIGN_OR_RETURN(const Pipeline compiled, CompilePipeline(model, policy));
  const DecideOptions decide_options{
      .priors = request.priors(),
      .unfetched_sources = {request.unfetched().begin(), request.unfetched().end()},
      .with_reasons = request.with_reasons() || options.force_reasons};
  ASSIGN_OR_RETURN(const BoundPipeline pipeline,
                   BoundPipeline::BindFrame(compiled, frame, decide_options));
  if constexpr (BatchResponse<Response>) {
    if (request.validate_only()) return absl::OkStatus();
  }
  AllocateDecisions(pipeline, response);
  DriftSample* const sample = options.drift_sample;
  if (sample != nullptr) sample->SampleRows(frame.row_count());
  return pipeline.DecideRows(options.progress, [&](const Decisions& decisions) {
    WritePredictions(model, decisions.predictions, response);
    WriteDecisions(pipeline, decisions, response);
    if (sample != nullptr) sample->AssignBins(pipeline.scorer(), decisions.predictions);
  });
}

template absl::Status ServeDecisions(const Model&, const Policy&, const v1::DecideRequest&,
                                     v1::DecideResponse&, const ServingOptions&);
template absl::Status ServeDecisions(const Model&, const Policy&, const v1::DecideBatchRequest&,
                                     v1::DecideBatchResponse&, const ServingOptions&);

absl::Status Predict(const Model& model, const v1::PredictRequest& request,
                     v1::PredictResponse& response) {
  return ServePredictions(model, request, response, {});
}

absl::Status Predict(const Model& model, const v1::PredictBatchRequest& request,
                     v1::PredictBatchResponse& response, const Progress& progress) {
  return ServePredictions(model, request, response, progress);
}

absl::Status Decide(const Model& model, const Policy& policy, const v1::DecideRequest& request,
                    v1::DecideResponse& response) {
  return ServeDecisions(model, policy, request, response, {});
}

absl::Status Decide(const Model& model, const Policy& policy, const v1::DecideBatchRequest& request,
                    v1::DecideBatchResponse& response, const Progress& progress) {
  return ServeDecisions(model, policy, request, response, {.progress = progress});
}

}  // namespace minrisk
