#include "server/training/job_notifier.h"

#include <chrono>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "server/base/errors.h"
#include "server/base/periodic.h"
#include "server/observability/log.h"
#include "server/training/job_states.h"

namespace minrisk::server {

JobNotifier::JobNotifier(Database& database, Metrics& metrics)
    : database_(database),
      metrics_(metrics),
      gauge_thread_(
          StartPeriodicThread(std::chrono::seconds(1), [this] { UpdateUnfinishedGauge(); })) {}

void JobNotifier::NotifyStateChange(const v1::Job& job) {
  const std::string state =
      absl::AsciiStrToLower(absl::StripPrefix(v1::JobState_Name(job.state()), "JOB_STATE_"));
  // An error's message may quote a cell, so only its code is logged.
  LogInfo("job_" + state,
          {{"job", job.id()},
           {"model", job.model()},
           {"code", absl::StatusCodeToString(static_cast<absl::StatusCode>(job.error().code()))}});
  if (HasEnded(job)) metrics_.finished_jobs().IncrementCounter({state});
  UpdateUnfinishedGauge();
  const std::scoped_lock lock(mutex_);
  ++change_count_;
  changed_.notify_all();
}

void JobNotifier::WaitForChange(int64_t seen_count, const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kPollTimeout(200);
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, kPollTimeout, [&] { return change_count_ != seen_count; });
}

int64_t JobNotifier::change_count() {
  const std::scoped_lock lock(mutex_);
  return change_count_;
}

void JobNotifier::UpdateUnfinishedGauge() {
  const auto change_count = [&](Transaction& transaction) {
    metrics_.SetUnfinishedJobs(JobRecords(transaction).CountUnfinishedJobs());
  };
  CatchExceptions([&] {
    return database_.RunReadTransaction(change_count);
  }).IgnoreError();  // Retried next interval.
}

}  // namespace minrisk::server
