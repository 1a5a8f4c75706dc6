// The compatibility check of promotion, rollback and PutPolicy. It selects the stored versions and
// policies to compare; core/compatibility compares them.
//
// Each function runs in the transaction that makes the change, and returns FailedPrecondition with
// the differences if the change would break callers.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "core/policy/policy.h"
#include "minrisk/v1/registry.pb.h"
#include "server/store/database.h"
#include "server/store/model_records.h"

namespace minrisk::server {

// Compares the target version with the alias's current target, and with the model's policies. A
// policy with no recorded use counts as one of those if it has the model's classes.
absl::Status CheckMoveCompatibility(const ModelRecords& records, const v1::AliasMove& move);

// Compares the next revision of the policy `name` with each model that it is used with. With no
// recorded use, it must be compatible with at least one of the relevant models (IsRelevantModel).
absl::Status CheckRevisionCompatibility(Transaction& transaction, const std::string& name,
                                        const Policy& candidate);

}  // namespace minrisk::server
