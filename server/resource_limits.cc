#include "server/resource_limits.h"

#include <chrono>

#include "server/base/errors.h"
#include "server/base/periodic.h"
#include "server/base/resources.h"
#include "server/observability/log.h"

namespace minrisk::server {

ResourceLimits::ResourceLimits()
    : core_count_(GetUsableCoreCount()), memory_bytes_(GetMemoryLimitBytes()) {
  ApplyLimits();
}

void ResourceLimits::ApplyLimits() {
  max_parallelism_.emplace(tbb::global_control::max_allowed_parallelism, core_count_);
  // The rest of the memory is for models, jobs and gRPC's buffers.
  call_memory_.SetTotalBytes(memory_bytes_ / 2);
}

std::jthread ResourceLimits::StartLimitWatcher(WorkQueue& queue, ApiPorts& ports) {
  const auto apply_changes = [this, &queue, &ports] {
    const int core_count = GetUsableCoreCount();
    const int64_t memory_bytes = GetMemoryLimitBytes();
    if (core_count == core_count_ && memory_bytes == memory_bytes_) return;
    queue.SetCoreCount(core_count);
    ports.ApplyLimits(core_count, memory_bytes);
    core_count_ = core_count;
    memory_bytes_ = memory_bytes;
    ApplyLimits();
    LogInfo("limits_changed", {{"cores", core_count}, {"memory_bytes", memory_bytes}});
  };
  // After an exception, the next iteration applies the change.
  return StartPeriodicThread(std::chrono::seconds(1),
                             [apply_changes] { CatchExceptions(apply_changes).IgnoreError(); });
}

}  // namespace minrisk::server
