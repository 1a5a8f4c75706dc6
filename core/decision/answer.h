// The public in-process API: predictions and decisions on the API's messages, as the server makes
// them. The caller resolves the request's model and policy, and sets their version numbers.
//
// A batch runs in parallel on the caller's TBB arena, and stops between blocks if `progress`
// returns an error. InvalidArgument names an invalid cell or prior, or a policy whose classes are
// not the model's. All functions are thread-safe.
#pragma once

#include "absl/status/status.h"
#include "core/base/progress.h"
#include "core/models/model.h"
#include "core/policy/policy.h"
#include "minrisk/v1/inference.pb.h"

namespace minrisk {

absl::Status Predict(const Model& model, const v1::PredictRequest& request,
                     v1::PredictResponse& response);

absl::Status Predict(const Model& model, const v1::PredictBatchRequest& request,
                     v1::PredictBatchResponse& response, const Progress& progress = {});

// These also reject a row in which no feature has a usable value.
absl::Status Decide(const Model& model, const Policy& policy, const v1::DecideRequest& request,
                    v1::DecideResponse& response);

absl::Status Decide(const Model& model, const Policy& policy, const v1::DecideBatchRequest& request,
                    v1::DecideBatchResponse& response, const Progress& progress = {});

}  // namespace minrisk
