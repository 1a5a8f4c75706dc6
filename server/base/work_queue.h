#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/status/status.h"

namespace minrisk::server {

// A thread pool for calls that are too slow for a transport's threads. Thread-safe. The destructor
// waits for all accepted tasks.
class WorkQueue {
 public:
  WorkQueue();

  // Sets the concurrency limit from `core_count`. Running tasks are not interrupted.
  void SetCoreCount(int core_count);

  // Returns ResourceExhausted, without running `task`, if overloaded. `task` must not throw.
  absl::Status SubmitTask(std::function<void()> task);

 private:
  using Clock = std::chrono::steady_clock;

  struct QueueEntry {
    Clock::time_point enqueue_time;
    std::function<void()> task;
  };

  bool IsOverloaded() const;
  void RunWorkerLoop(const std::stop_token& stop);

  std::mutex mutex_;  // Guards the members below.
  size_t running_count_ = 0;
  size_t max_running_count_ = 0;
  std::deque<QueueEntry> queue_;
  std::condition_variable_any submitted_;
  std::vector<std::jthread> threads_;
};

}  // namespace minrisk::server
