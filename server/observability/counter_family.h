#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "prometheus/metric_family.h"

namespace minrisk::server {

// Counters keyed by up to three labels. Thread-safe. Incrementing an existing series neither locks
// nor allocates. Beyond kMaxSeries, new labels map to one series whose labels are all "(other)".
class CounterFamily {
 public:
  using Labels = std::array<absl::string_view, 3>;
  static constexpr size_t kMaxSeries = 4096;

  CounterFamily(std::string name, std::string help, std::vector<std::string> label_names);

  void IncrementCounter(const Labels& labels, uint64_t amount = 1);

  prometheus::MetricFamily CollectSeries() const;

 private:
  struct Series {
    explicit Series(const Labels& values);
    std::array<std::string, 3> labels;
    std::atomic<uint64_t> count = 0;
  };

  // The slot of `series`, or the insertion slot if `series` is null.
  struct LookupResult {
    size_t slot;
    Series* series;
  };

  LookupResult FindSeries(const Labels& labels) const;
  Series& FindOrAddSeries(Labels labels);

  std::string name_;
  std::string help_;
  std::vector<std::string> label_names_;
  // An open-addressed index of series_, never over half full. A slot is written once.
  std::vector<std::atomic<Series*>> slots_{2 * kMaxSeries};
  mutable std::mutex mutex_;  // Guards series_, and writes to slots_.
  std::deque<Series> series_;
};

}  // namespace minrisk::server
