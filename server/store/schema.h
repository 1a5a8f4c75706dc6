#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "server/store/database.h"

namespace minrisk::server {

// Creates the tables of a new registry, or migrates those of an older schema. FailedPrecondition if
// it has a newer schema. Call it within RunWriteTransaction, so that of several replicas only one
// migrates.
absl::Status PrepareSchema(Transaction& transaction);

// Returns the next value of the sequence `name`, starting at 1. Values are never reused.
int64_t IncrementSequence(Transaction& transaction, absl::string_view name);

}  // namespace minrisk::server
