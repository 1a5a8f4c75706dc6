#include "server/store/replica_barrier.h"

#include "absl/strings/str_cat.h"
#include "server/base/crypto.h"
#include "server/base/errors.h"
#include "server/base/periodic.h"
#include "server/store/replica_records.h"

namespace minrisk::server {
namespace {

constexpr absl::Duration kReplicaLeaseDuration = absl::Seconds(10);
constexpr std::chrono::seconds kReplicaRenewalInterval(2);
constexpr std::chrono::milliseconds kBarrierPollInterval(20);
// Longer than a lease, and shorter than the clients' default deadline.
constexpr std::chrono::seconds kBarrierTimeout(20);

}  // namespace

ReplicaBarrier::ReplicaBarrier(Database& database, const ChangeFeed& changes)
    : database_(database), changes_(changes), replica_id_(GenerateRandomId()) {
  if (!database_.is_shared()) return;
  RenewLeaseIfDue();
  renewal_thread_ = StartPeriodicThread(ChangeFeed::kPollInterval, [this] { RenewLeaseIfDue(); });
}

ReplicaBarrier::~ReplicaBarrier() {
  renewal_thread_ = {};
  if (!database_.is_shared() || !changes_.is_available()) return;
  CatchExceptions([&] {
    return database_.RunAppendTransaction(
        [&](Transaction& transaction) { DeleteReplicaLease(transaction, replica_id_); });
  }).IgnoreError();
}

void ReplicaBarrier::RenewLeaseIfDue() {
  const int64_t change_number = changes_.last_applied_number();
  const auto now = std::chrono::steady_clock::now();
  if (change_number == reported_change_number_ && now < next_renewal_time_) return;
  reported_change_number_ = change_number;
  next_renewal_time_ = now + kReplicaRenewalInterval;
  // After a failure, the next renewal reports the change number.
  CatchExceptions([&] {
    return database_.RunAppendTransaction([&](Transaction& transaction) {
      PutReplicaLease(transaction, replica_id_, change_number, kReplicaLeaseDuration);
    });
  }).IgnoreError();
}

absl::Status ReplicaBarrier::WaitForChange(int64_t change_number) const {
  if (!database_.is_shared()) return absl::OkStatus();
  RETURN_IF_ERROR(database_.RunWriteTransaction(DeleteExpiredReplicaLeases));
  const auto deadline = std::chrono::steady_clock::now() + kBarrierTimeout;
  while (true) {
    ASSIGN_OR_RETURN(const int64_t lagging_count,
                     database_.RunReadTransaction([&](Transaction& transaction) {
                       return CountLaggingReplicas(transaction, change_number, replica_id_);
                     }));
    if (lagging_count == 0) return absl::OkStatus();
    if (std::chrono::steady_clock::now() >= deadline) {
      return absl::UnavailableError(absl::StrCat(lagging_count,
                                                 " of the replicas did not apply it within ",
                                                 kBarrierTimeout.count(), " s. Repeat the call."));
    }
    std::this_thread::sleep_for(kBarrierPollInterval);
  }
}

}  // namespace minrisk::server
