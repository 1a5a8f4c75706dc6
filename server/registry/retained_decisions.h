// Checks that a deletion leaves every retained decision replayable.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "server/store/model_records.h"

namespace minrisk::server {

// Call these in the transaction that deletes a version or a model, before the deletion.
// FailedPrecondition if a retained decision references it. A decision that another replica logs
// concurrently fails the deletion by its foreign key. A model's log setting is deleted with it.
absl::Status ReleaseVersionFromLog(const ModelRecords& model, int64_t version);
absl::Status ReleaseModelFromLog(const ModelRecords& model);

}  // namespace minrisk::server
