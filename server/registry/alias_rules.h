// Validation of alias moves. Each Plan function returns the move for `request`, with no side
// effects.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "minrisk/v1/registry.pb.h"
#include "server/store/model_records.h"

namespace minrisk::server {

absl::StatusOr<v1::AliasMove> PlanPromotion(const ModelRecords& records,
                                            const v1::PromoteRequest& request);

absl::StatusOr<v1::AliasMove> PlanRollback(const ModelRecords& records,
                                           const v1::RollbackRequest& request);

absl::StatusOr<v1::AliasMove> PlanRemoval(const ModelRecords& records,
                                          const v1::DeleteAliasRequest& request);

// FailedPrecondition if version `number` is the target or the rollback target of an alias.
absl::Status CheckVersionUnreferenced(const ModelRecords& records, int64_t number);

}  // namespace minrisk::server
