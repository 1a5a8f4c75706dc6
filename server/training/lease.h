#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "server/store/database.h"
#include "server/store/job_records.h"

namespace minrisk::server {

// A worker's lease on a task. A thread renews it, and stores the job's progress each time. If
// storage is unavailable the job continues, since only ending it requires the lease. Thread-safe.
class Lease {
 public:
  // Borrows `task`.
  Lease(Database& database, const JobSpec& task);

  // A Progress::ProgressListener. LeaseLostError once the job has ended or is leased to another
  // worker.
  absl::Status ReportProgress(double fraction, absl::string_view stage);

 private:
  using Clock = std::chrono::steady_clock;

  void RenewIfDue();

  Database& database_;
  const JobSpec& task_;
  std::atomic<bool> lost_ = false;
  std::mutex mutex_;  // Guards the next two.
  double progress_ = 0;
  std::string stage_;
  double renewed_progress_ = 0;
  Clock::time_point renewal_time_ = Clock::now();
  std::jthread renewal_thread_;
};

}  // namespace minrisk::server
