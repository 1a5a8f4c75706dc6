#include "server/observability/counter_family.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"

namespace minrisk::server {

CounterFamily::Series::Series(const Labels& values)
    : labels{std::string(values[0]), std::string(values[1]), std::string(values[2])} {}

CounterFamily::CounterFamily(std::string name, std::string help,
                             std::vector<std::string> label_names)
    : name_(std::move(name)), help_(std::move(help)), label_names_(std::move(label_names)) {}

void CounterFamily::IncrementCounter(const Labels& labels, uint64_t amount) {
  if (amount == 0) return;
  Series* series = FindSeries(labels).series;
  (series != nullptr ? *series : FindOrAddSeries(labels))
      .count.fetch_add(amount, std::memory_order_relaxed);
}

CounterFamily::LookupResult CounterFamily::FindSeries(const Labels& labels) const {
  for (size_t probe = absl::Hash<Labels>()(labels);; ++probe) {
    const size_t slot = probe % slots_.size();
    Series* series = slots_[slot].load(std::memory_order_acquire);
    if (series == nullptr || std::equal(labels.begin(), labels.end(), series->labels.begin())) {
      return {.slot = slot, .series = series};
    }
  }
}

CounterFamily::Series& CounterFamily::FindOrAddSeries(Labels labels) {
  const std::scoped_lock lock(mutex_);
  if (series_.size() >= kMaxSeries && FindSeries(labels).series == nullptr) labels.fill("(other)");
  const LookupResult lookup = FindSeries(labels);
  if (lookup.series != nullptr) return *lookup.series;
  slots_[lookup.slot].store(&series_.emplace_back(labels), std::memory_order_release);
  return series_.back();
}

prometheus::MetricFamily CounterFamily::CollectSeries() const {
  prometheus::MetricFamily family{
      .name = name_, .help = help_, .type = prometheus::MetricType::Counter, .metric = {}};
  const std::scoped_lock lock(mutex_);
  for (const Series& series : series_) {
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    for (size_t i = 0; i < label_names_.size(); ++i) {
      metric.label.push_back({.name = label_names_[i], .value = series.labels[i]});
    }
    metric.counter.value = static_cast<double>(series.count.load(std::memory_order_relaxed));
  }
  return family;
}

}  // namespace minrisk::server
