// Prevents a restore from undoing the revocations and erasures that were made after the backup.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "server/store/database.h"

namespace minrisk::server {

struct ReconciliationSummary {
  bool has_previous = false;
  int64_t revoked_token_count = 0;    // Among the backup's tokens.
  int64_t erased_decision_count = 0;  // Excludes expired decisions.
};

// Updates `restored`, in one transaction, from `previous`, the registry that it replaces. Copies
// its tokens and later audit events, and repeats its erasures and expirations of decisions. If
// `previous` is null or an unrelated registry, every token is revoked.
absl::StatusOr<ReconciliationSummary> ReconcileRegistry(Database& restored, Database* previous);

}  // namespace minrisk::server
