#include "core/pipeline/densities.h"

#include "core/base/status_macros.h"
#include "core/models/scorer.h"
#include "core/wire/frames.h"
#include "core/wire/inference.h"
#include "core/wire/writers.h"

namespace minrisk {
namespace {

void WriteDensities(const Model& model, const Densities& densities,
                    v1::GetDensityResponse& response) {
  WriteRow(model.classes(), densities.by_class, *response.mutable_log_densities());
  response.set_log_evidence(densities.evidence[0][0]);
  if (HasClusters(model)) response.set_cluster(densities.clusters[0]);
  if (model.novelty_model() != nullptr) response.set_novelty(densities.predictions.novelty[0][0]);
  WriteFlags(densities.predictions.flags[0], *response.mutable_flags());
}

void AllocateDensities(const Model& model, size_t row_count,
                       v1::GetDensityBatchResponse& response) {
  AddColumns(model.classes(), row_count, *response.mutable_log_densities());
  ResizeField(*response.mutable_log_evidence(), row_count);
  ResizeField(*response.mutable_flags(), row_count);
  if (HasClusters(model)) ResizeField(*response.mutable_clusters(), row_count);
  if (model.novelty_model() != nullptr) ResizeField(*response.mutable_novelties(), row_count);
}

void WriteDensities(const Model& model, const Densities& densities,
                    v1::GetDensityBatchResponse& response) {
  const Predictions& block = densities.predictions;
  const auto copy = [&](const auto* values, auto* field) {
    CopyBlock(values, block.row_count(), block.first_row, *field);
  };
  CopyColumns(densities.by_class, block.first_row, *response.mutable_log_densities());
  copy(densities.evidence[0], response.mutable_log_evidence());
  copy(block.flags.data(), response.mutable_flags());
  if (HasClusters(model)) copy(densities.clusters.data(), response.mutable_clusters());
  if (model.novelty_model() != nullptr) copy(block.novelty[0], response.mutable_novelties());
}

}  // namespace

template <typename Request, typename Response>
absl::Status GetDensity(const Model& model, const Request& request, Response& response,
                        const Progress& progress) {
  ASSIGN_OR_RETURN(const Frame frame, MakeRequestFrame(request));
  if (!model.scorer().has_densities()) {
    return absl::FailedPreconditionError(
        "this family models P(class | row) directly, and has no density. Train a generative one, "
        "such as gmm or parzen.");
  }
  ASSIGN_OR_RETURN(const RowScorer scorer, RowScorer::BindFrame(model, frame));
  if constexpr (requires { request.rows(); }) AllocateDensities(model, frame.row_count(), response);
  return ForEachBlock(
      frame.row_count(), kBlockRows, progress, [&](size_t first_row, size_t row_count) {
        WriteDensities(model, ComputeDensities(scorer, first_row, row_count), response);
      });
}

template absl::Status GetDensity(const Model&, const v1::GetDensityRequest&,
                                 v1::GetDensityResponse&, const Progress&);
template absl::Status GetDensity(const Model&, const v1::GetDensityBatchRequest&,
                                 v1::GetDensityBatchResponse&, const Progress&);

}  // namespace minrisk
