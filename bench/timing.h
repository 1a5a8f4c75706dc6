#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>

namespace minrisk::bench {

// Returns the minimum time of `workload` over all runs that start within 30 ms, and at least three.
// A run's CPU time is used if it is below the elapsed time, as when the process was preempted.
double MeasureMinSeconds(const auto& workload) {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  const auto deadline = Clock::now() + std::chrono::milliseconds(30);
  Seconds min_time = Seconds::max();
  for (int run = 0; run < 3 || Clock::now() < deadline; ++run) {
    const std::clock_t cpu_start = std::clock();
    const auto start = Clock::now();
    workload();
    const Seconds elapsed = Clock::now() - start;
    // The CPU clock has microsecond resolution, so this rounds up.
    const Seconds cpu(static_cast<double>(std::clock() - cpu_start + 1) / CLOCKS_PER_SEC);
    min_time = std::min({min_time, elapsed, cpu});
  }
  return min_time.count();
}

}  // namespace minrisk::bench
