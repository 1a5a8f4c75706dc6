// Converts a batch response to tensors.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "minrisk/v1/inference.pb.h"
#include "server/open_inference/inputs.h"

namespace minrisk::server {

enum class OutputKind { kPosterior, kFlags, kAction, kRisks, kDecisionId };

// Adds the outputs to `metadata`, and `classes` as the names of the posterior's columns.
void DescribeOutputs(std::span<const std::string> classes, oip::ModelMetadataResponse& metadata);

// Returns the outputs that `request` names, in order. An empty result selects all available
// outputs: `request` names none, or has no policy and names all those in the metadata, as generic
// clients do. Returns InvalidArgument for an unknown output or one that lacks a policy.
absl::StatusOr<std::vector<OutputKind>> SelectOutputs(const oip::ModelInferRequest& request,
                                                      bool has_policy);

// Writes the `selected` outputs, from SelectOutputs, in raw form, and their descriptive parameters.
void WriteOutputs(const v1::PredictBatchResponse& batch_response, std::vector<OutputKind> selected,
                  oip::ModelInferResponse& response);
void WriteOutputs(const v1::DecideBatchResponse& batch_response, std::vector<OutputKind> selected,
                  oip::ModelInferResponse& response);

}  // namespace minrisk::server
