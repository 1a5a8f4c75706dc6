#include "server/training/lease.h"

#include <algorithm>

#include "server/base/errors.h"
#include "server/base/periodic.h"
#include "server/training/job_states.h"

namespace minrisk::server {
namespace {

// The renewal intervals while the job's progress changes, and while it does not.
constexpr std::chrono::milliseconds kActiveRenewalInterval(200);
constexpr std::chrono::seconds kIdleRenewalInterval(1);

}  // namespace

Lease::Lease(Database& database, const JobSpec& task)
    : database_(database),
      task_(task),
      renewal_thread_(StartPeriodicThread(kActiveRenewalInterval, [this] { RenewIfDue(); })) {}

absl::Status Lease::ReportProgress(double fraction, absl::string_view stage) {
  if (lost_) return LeaseLostError();
  const std::scoped_lock lock(mutex_);
  if (fraction >= progress_) {
    progress_ = std::min(fraction, 1.0);
    stage_.assign(stage.data(), stage.size());
  }
  return absl::OkStatus();
}

void Lease::RenewIfDue() {
  std::unique_lock lock(mutex_);
  if (progress_ == renewed_progress_ && Clock::now() - renewal_time_ < kIdleRenewalInterval) return;
  renewed_progress_ = progress_;
  renewal_time_ = Clock::now();
  const std::string stage = stage_;
  lock.unlock();
  const auto renew = [&](Transaction& transaction) {
    lost_ = !JobRecords(transaction).RenewLease(task_, kLeaseDuration, renewed_progress_, stage);
  };
  CatchExceptions([&] { return database_.RunAppendTransaction(renew); }).IgnoreError();
}

}  // namespace minrisk::server
