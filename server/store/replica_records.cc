#include "server/store/replica_records.h"

namespace minrisk::server {

void PutReplicaLease(Transaction& transaction, absl::string_view replica_id, int64_t change_number,
                     absl::Duration duration) {
  transaction.ExecuteStatement(
      "INSERT INTO replicas VALUES ($1, $2, $3)"
      " ON CONFLICT (id) DO UPDATE SET change_number = $2, lease_end = $3",
      {replica_id, change_number, absl::ToUnixMillis(transaction.GetCurrentTime() + duration)});
}

void DeleteReplicaLease(Transaction& transaction, absl::string_view replica_id) {
  transaction.ExecuteStatement("DELETE FROM replicas WHERE id = $1", {replica_id});
}

void DeleteExpiredReplicaLeases(Transaction& transaction) {
  transaction.ExecuteStatement("DELETE FROM replicas WHERE lease_end < $1",
                               {absl::ToUnixMillis(transaction.GetCurrentTime())});
}

int64_t CountLaggingReplicas(Transaction& transaction, int64_t change_number,
                             absl::string_view excluded_id) {
  return *transaction.QueryInteger(
      "SELECT COUNT(*) FROM replicas WHERE change_number < $1 AND id != $2 AND lease_end >= $3",
      {change_number, excluded_id, absl::ToUnixMillis(transaction.GetCurrentTime())});
}

}  // namespace minrisk::server
