#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace minrisk::server {

// Returns a thread that runs `task` immediately and then after every `interval`, until the thread
// is destroyed. `task` must not throw.
[[nodiscard]] inline std::jthread StartPeriodicThread(std::chrono::milliseconds interval,
                                                      std::function<void()> task) {
  return std::jthread([interval, task = std::move(task)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any stop_condition;
    std::unique_lock lock(mutex);
    while (!stop.stop_requested()) {
      task();
      stop_condition.wait_for(lock, stop, interval, [] { return false; });
    }
  });
}

}  // namespace minrisk::server
