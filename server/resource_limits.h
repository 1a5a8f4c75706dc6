#pragma once

#include <cstdint>
#include <optional>
#include <thread>

#include "server/api_ports.h"
#include "server/base/memory_budget.h"
#include "server/base/work_queue.h"
#include "tbb/global_control.h"

namespace minrisk::server {

// Sizes the server's thread pools and memory budgets by its cgroup's limits, which change when a
// pod is resized in place.
class ResourceLimits {
 public:
  ResourceLimits();

  MemoryBudget& call_memory() { return call_memory_; }

  // Returns a thread that applies each change within a second. `queue` and `ports` must outlive it.
  [[nodiscard]] std::jthread StartLimitWatcher(WorkQueue& queue, ApiPorts& ports);

 private:
  void ApplyLimits();

  int core_count_;
  int64_t memory_bytes_;
  std::optional<tbb::global_control> max_parallelism_;
  MemoryBudget call_memory_{0};
};

}  // namespace minrisk::server
