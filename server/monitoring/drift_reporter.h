#pragma once

#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "minrisk/v1/drift.pb.h"
#include "server/base/atomic_snapshot.h"
#include "server/base/streams.h"
#include "server/monitoring/drift_count_store.h"
#include "server/observability/metrics.h"
#include "server/registry/model_cache.h"

namespace minrisk::server {

// Reports drift from the counts of all replicas: through the RPCs of v1::DriftService, and as
// metrics for live versions. The metrics are computed in the background, so a scrape never blocks
// on storage. Thread-safe.
class DriftReporter {
 public:
  DriftReporter(Database& database, ModelCache& models, DriftCountStore& drift_counts,
                Metrics& metrics);

  absl::StatusOr<v1::GetDriftResponse> GetDrift(const v1::GetDriftRequest& request);
  absl::StatusOr<v1::MeasureDriftResponse> MeasureDrift(
      Source<v1::MeasureDriftRequest> receive, absl::FunctionRef<absl::Status()> check_caller);

 private:
  struct MonitoredVersion;

  absl::StatusOr<MonitoredVersion> FindMonitoredVersion(absl::string_view reference);
  absl::StatusOr<v1::GetDriftResponse> ReadDrift(absl::string_view reference, int64_t hours);
  absl::Status RefreshGauges();

  Database& database_;
  ModelCache& models_;
  DriftCountStore& drift_counts_;
  AtomicSnapshot<std::vector<prometheus::MetricFamily>> gauges_;
  std::jthread refresh_thread_;
};

}  // namespace minrisk::server
