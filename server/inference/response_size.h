// Rejects a batch or sample request whose response would exceed the size or memory limit, before
// computing it.
#pragma once

#include "absl/status/status.h"
#include "minrisk/v1/inference.pb.h"
#include "server/base/memory_budget.h"
#include "server/registry/resolved_policy.h"
#include "server/registry/served_models.h"

namespace minrisk::server {

// Each overload grows `reservation`, if not null, to the response size. If that exceeds the
// response size limit, the error states the maximum row count.
absl::Status ReserveResponseMemory(MemoryBudget::Reservation* reservation,
                                   const LoadedModel& loaded,
                                   const v1::PredictBatchRequest& request);
absl::Status ReserveResponseMemory(MemoryBudget::Reservation* reservation,
                                   const LoadedModel& loaded, const ResolvedPolicy& resolved_policy,
                                   const v1::DecideBatchRequest& request, bool force_reasons);
absl::Status ReserveResponseMemory(MemoryBudget::Reservation* reservation,
                                   const LoadedModel& loaded,
                                   const v1::ExplainBatchRequest& request);
absl::Status ReserveResponseMemory(MemoryBudget::Reservation* reservation,
                                   const LoadedModel& loaded,
                                   const v1::GetDensityBatchRequest& request);
absl::Status ReserveResponseMemory(MemoryBudget::Reservation* reservation,
                                   const LoadedModel& loaded, const v1::SampleRequest& request);

}  // namespace minrisk::server
