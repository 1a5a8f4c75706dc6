#include "server/monitoring/drift_reporter.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <string>
#include <utility>

#include "core/base/errors.h"
#include "core/wire/frames.h"
#include "server/base/errors.h"
#include "server/base/low_priority.h"
#include "server/base/periodic.h"
#include "server/store/drift_records.h"

namespace minrisk::server {
namespace {

using prometheus::MetricFamily;

constexpr std::chrono::seconds kRefreshInterval(15);
constexpr int64_t kDefaultWindowHours = 24;
constexpr int64_t kSecondsPerHour = 3600;

// The maximum number of feature gauges per model. Those with the highest PSI are exported.
constexpr int kMaxFeatureSeries = 100;

class DriftGauges {
 public:
  void AddVersion(const VersionId& version, v1::Drift drift) {
    const auto add_sample = [&](MetricFamily& family, double value) -> auto& {
      prometheus::ClientMetric& metric = family.metric.emplace_back();
      metric.label = {{.name = "model", .value = version.model},
                      {.name = "version", .value = absl::StrCat(version.number)}};
      metric.gauge.value = value;
      return metric.label;
    };
    add_sample(rows_, static_cast<double>(drift.rows()));
    if (drift.score().has_psi()) add_sample(score_, drift.score().psi());
    auto& features = *drift.mutable_features();
    std::ranges::stable_sort(features, std::greater(), &v1::Shift::psi);
    for (int f = 0; f < std::min(features.size(), kMaxFeatureSeries); ++f) {
      if (!features[f].has_psi()) continue;
      add_sample(features_, features[f].psi())
          .push_back({.name = "feature", .value = features[f].name()});
    }
  }

  std::vector<MetricFamily> families() const { return {rows_, score_, features_}; }

 private:
  static MetricFamily MakeGauge(const char* name, const char* help) {
    return {.name = name, .help = help, .type = prometheus::MetricType::Gauge, .metric = {}};
  }

  MetricFamily rows_ =
      MakeGauge("minrisk_drift_rows", "Rows that all replicas decided in the window.");
  MetricFamily score_ =
      MakeGauge("minrisk_score_psi", "The score's stability index against training.");
  MetricFamily features_ =
      MakeGauge("minrisk_feature_psi", "A feature's stability index against training.");
};

}  // namespace

struct DriftReporter::MonitoredVersion {
  VersionId version;
  std::shared_ptr<const Model> model;
  DriftBins bins;
};

DriftReporter::DriftReporter(Database& database, ModelCache& models, DriftCountStore& drift_counts,
                             Metrics& metrics)
    : database_(database),
      models_(models),
      drift_counts_(drift_counts),
      refresh_thread_(StartPeriodicThread(kRefreshInterval, [this] {
        CatchExceptions([&] { return RefreshGauges(); }).IgnoreError();
      })) {
  metrics.AddCollector([this] { return *gauges_.GetValue(); });
}

absl::StatusOr<DriftReporter::MonitoredVersion> DriftReporter::FindMonitoredVersion(
    absl::string_view reference) {
  ASSIGN_OR_RETURN(const FoundVersion version, models_.FindVersion(reference));
  absl::StatusOr<DriftBins> bins = DriftBins::FromMetadata(version.loaded->model->metadata());
  RETURN_IF_ERROR(PrependLocation(absl::StrCat(version.model, "@", version.number), bins.status()));
  return MonitoredVersion{
      .version = {.model = std::string(version.model), .number = version.number},
      .model = version.loaded->model,
      .bins = *std::move(bins)};
}

absl::StatusOr<v1::GetDriftResponse> DriftReporter::GetDrift(const v1::GetDriftRequest& request) {
  if (request.hours() < 0 || request.hours() > kDriftRetentionHours) {
    return InvalidArgumentError("hours is ", request.hours(), ". Counts are kept for ",
                                kDriftRetentionHours, " hours: specify 1 to that many.");
  }
  // A registry that is full can still be read.
  drift_counts_.PersistCounts().IgnoreError();
  return ReadDrift(request.model(), request.hours());
}

absl::StatusOr<v1::GetDriftResponse> DriftReporter::ReadDrift(absl::string_view reference,
                                                              int64_t hours) {
  ASSIGN_OR_RETURN(const MonitoredVersion monitored, FindMonitoredVersion(reference));
  const int64_t end = GetCurrentHour() + 1;
  int64_t start = end - hours;
  std::vector<double> counts;
  RETURN_IF_ERROR(database_.RunReadTransaction([&](Transaction& transaction) {
    if (hours == 0) {
      start = std::clamp(FindWindowStartHour(transaction, monitored.version, kMinDriftRowCount),
                         end - kDriftRetentionHours, end - kDefaultWindowHours);
    }
    counts.assign(monitored.bins.size(), 0);
    SumDriftCounts(transaction, monitored.version, start, counts);
  }));
  v1::GetDriftResponse response;
  *response.mutable_drift() = monitored.bins.ComputeDrift(counts);
  response.set_model_version(monitored.version.number);
  response.mutable_start_time()->set_seconds(start * kSecondsPerHour);
  return response;
}

absl::StatusOr<v1::MeasureDriftResponse> DriftReporter::MeasureDrift(
    Source<v1::MeasureDriftRequest> receive, absl::FunctionRef<absl::Status()> check_caller) {
  v1::MeasureDriftRequest chunk;
  ASSIGN_OR_RETURN(bool received, receive(chunk));
  if (!received) return InvalidArgumentError("the call has no rows. Send a table.");
  ASSIGN_OR_RETURN(const MonitoredVersion monitored, FindMonitoredVersion(chunk.model()));
  DriftCounter counter(monitored.bins);
  const Progress::ProgressListener listener = [&](double, absl::string_view) {
    return check_caller();
  };
  while (received) {
    ASSIGN_OR_RETURN(const Frame frame, MakeFrame(chunk.rows()));
    absl::Status status;
    RunInBackground(
        [&] { status = counter.CountAllRows(*monitored.model, frame, Progress(listener)); });
    RETURN_IF_ERROR(status);
    ASSIGN_OR_RETURN(received, receive(chunk));
  }
  v1::MeasureDriftResponse response;
  *response.mutable_drift() = monitored.bins.ComputeDrift(counter.DrainCounts());
  response.set_model_version(monitored.version.number);
  return response;
}

absl::Status DriftReporter::RefreshGauges() {
  ASSIGN_OR_RETURN(const auto counted_versions, database_.RunReadTransaction(ListCountedVersions));
  DriftGauges gauges;
  for (const VersionId& version : counted_versions) {
    const absl::StatusOr<ResolvedVersion> live =
        models_.snapshot()->ResolveReference(version.model);
    if (!live.ok() || live->number != version.number) continue;
    const auto found = ReadDrift(absl::StrCat(version.model, "@", version.number), 0);
    if (found.ok()) gauges.AddVersion(version, found->drift());
  }
  gauges_.SetValue(gauges.families());
  return absl::OkStatus();
}

}  // namespace minrisk::server
