// Fails a running job before it takes the server past its memory limit.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>

#include "absl/status/status.h"

namespace minrisk::server {

// ResourceExhausted unless the server can allocate `bytes` more and stay below its current limit.
absl::Status CheckJobMemory(size_t bytes);

// Detects what a job's estimates cannot: a lowered limit, or memory growth elsewhere in the server.
// Thread-safe.
class JobMemoryWatchdog {
 public:
  // CheckJobMemory(0), but at most 20 times a second, so that every progress report can call it.
  absl::Status CheckPeriodically();

 private:
  using Clock = std::chrono::steady_clock;

  std::atomic<Clock::time_point> next_check_time_;
};

}  // namespace minrisk::server
