#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "prometheus/collectable.h"
#include "prometheus/metric_family.h"
#include "server/observability/counter_family.h"

namespace minrisk::server {

// The status codes and latencies of one method's calls. Recording is lock-free.
class CallMetrics {
 public:
  using Clock = std::chrono::steady_clock;

  // Counts a call that began at `start` and ends now.
  void RecordCall(absl::StatusCode code, Clock::time_point start);

  void CollectSeries(const std::string& method, prometheus::MetricFamily& calls,
                     prometheus::MetricFamily& latencies) const;

 private:
  static constexpr std::array kBucketSeconds = {1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4,
                                                1e-3, 2.5e-3, 5e-3, 0.01, 0.025,  0.05,
                                                0.1,  0.25,   1.0,  2.5,  10.0};
  static constexpr size_t kStatusCodeCount =
      static_cast<size_t>(absl::StatusCode::kUnauthenticated) + 1;

  std::array<std::atomic<uint64_t>, kStatusCodeCount> counts_by_code_{};
  std::array<std::atomic<uint64_t>, kBucketSeconds.size() + 1> counts_by_bucket_{};
  std::atomic<uint64_t> total_nanoseconds_ = 0;
};

// All metrics that the server exports to Prometheus. Thread-safe.
class Metrics final : public prometheus::Collectable {
 public:
  // Acquires a lock, so hot paths should cache the result, which lives as long as this object.
  CallMetrics& GetCallMetrics(const std::string& method);

  // `collect` or `read` is called at each scrape, so its captures must outlive the scrapes.
  void AddCollector(std::function<std::vector<prometheus::MetricFamily>()> collect);
  void AddGauge(const std::string& name, const std::string& help, std::function<double()> read);

  CounterFamily& actions() { return actions_; }
  CounterFamily& flagged_rows() { return flagged_rows_; }
  CounterFamily& logged_decisions() { return logged_decisions_; }
  CounterFamily& log_failures() { return log_failures_; }
  CounterFamily& challenger_rows() { return challenger_rows_; }
  CounterFamily& finished_jobs() { return finished_jobs_; }
  void SetUnfinishedJobs(int64_t count) { unfinished_jobs_ = count; }

  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  mutable std::mutex mutex_;  // Guards collectors_ and methods_.
  std::vector<std::function<std::vector<prometheus::MetricFamily>()>> collectors_;
  std::map<std::string, CallMetrics> methods_;
  CounterFamily actions_{"minrisk_actions_total", "Rows decided.", {"model", "policy", "action"}};
  CounterFamily flagged_rows_{
      "minrisk_flagged_rows_total", "Rows returned with a flag.", {"model", "flag"}};
  CounterFamily logged_decisions_{
      "minrisk_logged_decisions_total", "Rows written to the decision log.", {"model"}};
  CounterFamily log_failures_{"minrisk_decision_log_failures_total",
                              "Calls that failed because they could not be logged.",
                              {"model"}};
  CounterFamily challenger_rows_{"minrisk_challenger_rows_total",
                                 "Rows that a live version with a challenger decided.",
                                 {"model", "outcome"}};
  CounterFamily finished_jobs_{"minrisk_jobs_total", "Jobs that have ended.", {"state"}};
  std::atomic<int64_t> unfinished_jobs_ = 0;
};

}  // namespace minrisk::server
