#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <future>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "server/base/errors.h"
#include "server/base/limits.h"

namespace minrisk::server {

// Runs each blocking call on its own thread, up to a limit. Thread-safe. The destructor joins them.
class CallThreads {
 public:
  explicit CallThreads(size_t max_thread_count) : max_thread_count_(max_thread_count) {}

  // Returns ResourceExhausted, without running `task`, if `max_thread_count` threads are running.
  absl::Status StartTask(std::function<void()> task) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(running_, [](const std::future<void>& future) {
      return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (running_.size() >= max_thread_count_) {
      return ResourceExhaustedError("the server is busy: ", max_thread_count_,
                                    " such calls are running. Try again later.");
    }
    return CatchExceptions([&] {
      // Releases the captures of `task` when it returns, not when its future is erased.
      running_.push_back(std::async(std::launch::async, [task = std::move(task)]() mutable {
        std::exchange(task, nullptr)();
      }));
    });
  }

 private:
  const size_t max_thread_count_;
  std::mutex mutex_;
  std::vector<std::future<void>> running_;
};

}  // namespace minrisk::server
