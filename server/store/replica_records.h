// The leases of running replicas. Expiry is by the database's clock. See replica_barrier.h.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "server/store/database.h"

namespace minrisk::server {

// Records that the replica has applied all changes up to `change_number`.
void PutReplicaLease(Transaction& transaction, absl::string_view replica_id, int64_t change_number,
                     absl::Duration duration);

void DeleteReplicaLease(Transaction& transaction, absl::string_view replica_id);
void DeleteExpiredReplicaLeases(Transaction& transaction);

// Counts the replicas other than `excluded_id` that hold a lease and have not applied
// `change_number`.
int64_t CountLaggingReplicas(Transaction& transaction, int64_t change_number,
                             absl::string_view excluded_id);

}  // namespace minrisk::server
