#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <thread>

#include "absl/status/status.h"
#include "server/store/change_feed.h"
#include "server/store/database.h"

namespace minrisk::server {

// Lets a writer wait until every replica has applied a change. Each replica holds a lease in the
// table `replicas`, with the number of the latest change that it has applied. Thread-safe. Does
// nothing on a database that is not shared.
class ReplicaBarrier {
 public:
  // Acquires this replica's lease. Construct before the first ChangeFeed::PollChanges, so that each
  // change is either read by that call or waits for this replica.
  ReplicaBarrier(Database& database, const ChangeFeed& changes);
  // Releases the lease.
  ~ReplicaBarrier();

  // Returns once every replica has applied `change_number` or has let its lease expire, as one that
  // was killed does. Unavailable if a replica renews its lease but does not apply the change.
  absl::Status WaitForChange(int64_t change_number) const;

 private:
  void RenewLeaseIfDue();

  Database& database_;
  const ChangeFeed& changes_;
  const std::string replica_id_;
  // After construction, only `renewal_thread_` uses these two.
  int64_t reported_change_number_ = 0;
  std::chrono::steady_clock::time_point next_renewal_time_;
  std::jthread renewal_thread_;
};

}  // namespace minrisk::server
