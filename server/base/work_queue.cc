#include "server/base/work_queue.h"

#include <utility>

#include "server/base/limits.h"
#include "server/base/resources.h"

namespace minrisk::server {

WorkQueue::WorkQueue() { SetCoreCount(GetUsableCoreCount()); }

void WorkQueue::SetCoreCount(int core_count) {
  const std::scoped_lock lock(mutex_);
  // Two extra threads keep small calls from queuing behind large or storage-bound calls.
  max_running_count_ = core_count + 2;
  while (threads_.size() < max_running_count_) {
    threads_.emplace_back([this](const std::stop_token& stop) { RunWorkerLoop(stop); });
  }
  submitted_.notify_all();
}

// Up to 2 * max_running_count_ calls may always be queued. More may be while the queue delay is
// below kMaxQueueDelay, so that accepted calls complete before their callers time out.
bool WorkQueue::IsOverloaded() const {
  constexpr std::chrono::milliseconds kMaxQueueDelay(250);
  if (queue_.size() < 2 * max_running_count_) return false;
  return std::ssize(queue_) >= kMaxQueuedCalls ||
         Clock::now() - queue_.front().enqueue_time > kMaxQueueDelay;
}

absl::Status WorkQueue::SubmitTask(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  if (IsOverloaded()) {
    return ResourceExhaustedError("the server is busy: ", queue_.size(),
                                  " calls are waiting. Try again later, with fewer at once.");
  }
  queue_.push_back({.enqueue_time = Clock::now(), .task = std::move(task)});
  submitted_.notify_one();
  return absl::OkStatus();
}

void WorkQueue::RunWorkerLoop(const std::stop_token& stop) {
  const auto can_start = [&] { return !queue_.empty() && running_count_ < max_running_count_; };
  std::unique_lock lock(mutex_);
  while (submitted_.wait(lock, stop, can_start)) {
    std::function<void()> task = std::move(queue_.front().task);
    queue_.pop_front();
    ++running_count_;
    lock.unlock();
    std::exchange(task, nullptr)();  // Also destroys it outside the lock.
    lock.lock();
    --running_count_;
  }
}

}  // namespace minrisk::server
