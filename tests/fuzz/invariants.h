// Each function calls `model`, throws if the response violates the API contract, and returns
// whether the request was accepted.
#pragma once

#include "core/models/model.h"
#include "core/policy/policy.h"
#include "minrisk/v1/inference.pb.h"

namespace minrisk::fuzz {

// Also checks drift counting on the rows.
bool CheckDecisions(const Model& model, const Policy& policy,
                    const v1::DecideBatchRequest& request);
bool CheckDecision(const Model& model, const Policy& policy, const v1::DecideRequest& request);

bool CheckPredictions(const Model& model, const v1::Table& rows);
bool CheckExplanations(const Model& model, const v1::Table& rows);
bool CheckDensities(const Model& model, const v1::Table& rows);
bool CheckSample(const Model& model, const v1::SampleRequest& request);

// Runs all the checks above on the rows from MakeRowsForModel.
void CheckEveryCall(const Model& model);

}  // namespace minrisk::fuzz
