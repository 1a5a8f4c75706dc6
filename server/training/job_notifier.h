#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "minrisk/v1/training.pb.h"
#include "server/observability/metrics.h"
#include "server/store/database.h"

namespace minrisk::server {

// Reports this replica's job state changes to its watchers, worker, metrics and log. Changes by
// other replicas are found by polling storage. Thread-safe.
class JobNotifier {
 public:
  JobNotifier(Database& database, Metrics& metrics);

  // Call after committing a job's new state.
  void NotifyStateChange(const v1::Job& job);

  // Blocks until the next storage poll is due, or until change_count() differs from `seen_count`.
  void WaitForChange(int64_t seen_count, const std::stop_token& stop);
  int64_t change_count();

 private:
  void UpdateUnfinishedGauge();

  Database& database_;
  Metrics& metrics_;
  std::mutex mutex_;  // Guards change_count_.
  int64_t change_count_ = 0;
  std::condition_variable_any changed_;
  std::jthread gauge_thread_;
};

}  // namespace minrisk::server
