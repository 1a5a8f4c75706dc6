#include "server/observability/metrics.h"

#include <algorithm>
#include <ctime>
#include <iterator>
#include <limits>
#include <utility>

#include "server/base/resources.h"

namespace minrisk::server {

using prometheus::MetricFamily;
using prometheus::MetricType;

namespace {

MetricFamily MakeSingleValueFamily(const std::string& name, const std::string& help,
                                   MetricType type, double value) {
  MetricFamily family{.name = name, .help = help, .type = type, .metric = {{}}};
  family.metric.front().gauge.value = family.metric.front().counter.value = value;
  return family;
}

}  // namespace

void CallMetrics::RecordCall(absl::StatusCode code, Clock::time_point start) {
  const std::chrono::nanoseconds elapsed = Clock::now() - start;
  const double seconds = std::chrono::duration<double>(elapsed).count();
  const auto bucket = std::ranges::lower_bound(kBucketSeconds, seconds) - kBucketSeconds.begin();
  counts_by_code_[static_cast<size_t>(code)].fetch_add(1, std::memory_order_relaxed);
  counts_by_bucket_[bucket].fetch_add(1, std::memory_order_relaxed);
  total_nanoseconds_.fetch_add(elapsed.count(), std::memory_order_relaxed);
}

void CallMetrics::CollectSeries(const std::string& method, MetricFamily& calls,
                                MetricFamily& latencies) const {
  for (size_t code = 0; code < kStatusCodeCount; ++code) {
    if (counts_by_code_[code] == 0) continue;
    prometheus::ClientMetric& metric = calls.metric.emplace_back();
    metric.label = {
        {.name = "method", .value = method},
        {.name = "code", .value = absl::StatusCodeToString(static_cast<absl::StatusCode>(code))}};
    metric.counter.value = static_cast<double>(counts_by_code_[code]);
  }
  prometheus::ClientMetric& metric = latencies.metric.emplace_back();
  metric.label = {{.name = "method", .value = method}};
  auto& histogram = metric.histogram;
  histogram.sample_sum = static_cast<double>(total_nanoseconds_) / std::nano::den;
  for (size_t i = 0; i < counts_by_bucket_.size(); ++i) {
    histogram.sample_count += counts_by_bucket_[i];
    const double bound =
        i < kBucketSeconds.size() ? kBucketSeconds[i] : std::numeric_limits<double>::infinity();
    histogram.bucket.push_back({.cumulative_count = histogram.sample_count, .upper_bound = bound});
  }
}

CallMetrics& Metrics::GetCallMetrics(const std::string& method) {
  const std::scoped_lock lock(mutex_);
  return methods_[method];
}

void Metrics::AddCollector(std::function<std::vector<MetricFamily>()> collect) {
  const std::scoped_lock lock(mutex_);
  collectors_.push_back(std::move(collect));
}

void Metrics::AddGauge(const std::string& name, const std::string& help,
                       std::function<double()> read) {
  AddCollector([name, help, read = std::move(read)] {
    return std::vector{MakeSingleValueFamily(name, help, MetricType::Gauge, read())};
  });
}

std::vector<MetricFamily> Metrics::Collect() const {
  MetricFamily calls{.name = "minrisk_calls_total",
                     .help = "Calls that have ended, and messages of inference streams.",
                     .type = MetricType::Counter,
                     .metric = {}};
  MetricFamily latencies{.name = "minrisk_call_seconds",
                         .help = "Time from a parsed request to its response.",
                         .type = MetricType::Histogram,
                         .metric = {}};
  const std::scoped_lock lock(mutex_);
  for (const auto& [method, metrics] : methods_) metrics.CollectSeries(method, calls, latencies);
  std::vector<MetricFamily> families = {
      calls,
      latencies,
      actions_.CollectSeries(),
      flagged_rows_.CollectSeries(),
      logged_decisions_.CollectSeries(),
      log_failures_.CollectSeries(),
      challenger_rows_.CollectSeries(),
      finished_jobs_.CollectSeries(),
      MakeSingleValueFamily("minrisk_unfinished_jobs", "Jobs that are queued or running.",
                            MetricType::Gauge, static_cast<double>(unfinished_jobs_)),
      MakeSingleValueFamily("process_resident_memory_bytes", "Memory in use.", MetricType::Gauge,
                            static_cast<double>(GetResidentBytes())),
      MakeSingleValueFamily("process_cpu_seconds_total", "CPU time used.", MetricType::Counter,
                            static_cast<double>(std::clock()) / CLOCKS_PER_SEC)};
  for (const auto& collect : collectors_)
    std::ranges::move(collect(), std::back_inserter(families));
  return families;
}

}  // namespace minrisk::server
