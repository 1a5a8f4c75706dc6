// The inference calls that are not in the public core/decision/answer.h, whose contract they share.
// Each reads a frame from its request, runs core/pipeline, and writes the blocks to its response.
#pragma once

#include "core/decision/answer.h"

namespace minrisk {

class DriftSample;

struct ServingOptions {
  Progress progress{};
  bool force_reasons = false;           // Overrides the request's `with_reasons`.
  DriftSample* drift_sample = nullptr;  // If set, it samples the decided rows.
};

// Decide, for a DecideRequest or a DecideBatchRequest.
template <typename Request, typename Response>
absl::Status ServeDecisions(const Model& model, const Policy& policy, const Request& request,
                            Response& response, const ServingOptions& options);

// For an ExplainRequest or an ExplainBatchRequest.
template <typename Request, typename Response>
absl::Status Explain(const Model& model, const Request& request, Response& response,
                     const Progress& progress = {});

// For a GetDensityRequest or a GetDensityBatchRequest. FailedPrecondition if the model's family has
// no density.
template <typename Request, typename Response>
absl::Status GetDensity(const Model& model, const Request& request, Response& response,
                        const Progress& progress = {});

// The caller limits the count. FailedPrecondition if the family has no normalized density.
absl::Status DrawSample(const Model& model, const v1::SampleRequest& request,
                        v1::SampleResponse& response, const Progress& progress = {});

}  // namespace minrisk
