#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>

#include "absl/status/status.h"
#include "tbb/parallel_for.h"
#include "tbb/task_arena.h"

namespace minrisk {

// Returns how many of `task_count` tasks run concurrently in the caller's TBB arena.
inline size_t CountConcurrentTasks(size_t task_count) {
  return std::min<size_t>(task_count, tbb::this_task_arena::max_concurrency());
}

// Calls `body(i)`, which returns a status, for each i below `count`, in parallel. After a failure
// it starts no higher i, and returns the error of the lowest i that failed.
template <typename Body>
absl::Status ParallelFor(size_t count, const Body& body) {
  if (count == 1) return body(size_t{0});
  std::atomic<size_t> first_failed = count;
  std::mutex mutex;
  absl::Status error;
  tbb::parallel_for(size_t{0}, count, [&](size_t i) {
    if (i > first_failed.load(std::memory_order_relaxed)) return;
    absl::Status status = body(i);
    if (status.ok()) return;
    const std::scoped_lock lock(mutex);
    if (i < first_failed) {
      first_failed = i;
      error = std::move(status);
    }
  });
  return error;
}

}  // namespace minrisk
