#include "server/base/low_priority.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "server/base/resources.h"
#include "tbb/task_arena.h"
#include "tbb/task_group.h"

namespace minrisk::server {
namespace {

// A thread with a high nice value may finish its time slice while a call waits; SCHED_IDLE may not.
void SetIdleScheduling(pid_t thread) {
  const sched_param parameters{};
  sched_setscheduler(thread, SCHED_IDLE, &parameters);
}

// The background threads that still have normal priority.
class BackgroundThreads {
 public:
  void RunInArena(tbb::task_arena& arena, absl::FunctionRef<void()> task) {
    {
      const std::scoped_lock lock(mutex_);
      threads_.push_back(gettid());
      has_threads_ = true;
    }
    const absl::Cleanup unregister = [&] {
      const std::scoped_lock lock(mutex_);
      std::erase(threads_, gettid());
    };
    arena.execute(task);
  }

  void LowerPriorities() {
    if (!has_threads_) return;
    const std::unique_lock lock(mutex_, std::try_to_lock);  // An idle thread may hold the lock.
    if (!lock) return;
    std::ranges::for_each(std::exchange(threads_, {}), SetIdleScheduling);
    has_threads_ = false;
  }

 private:
  std::mutex mutex_;
  std::vector<pid_t> threads_;
  std::atomic<bool> has_threads_ = false;
};

BackgroundThreads& GetBackgroundThreads() {
  static BackgroundThreads threads;
  return threads;
}

}  // namespace

void LowerThreadPriority() { SetIdleScheduling(gettid()); }

void YieldAtLowPriority() {
  if (sched_getscheduler(0) == SCHED_IDLE) std::this_thread::yield();
}

void LowerBackgroundPriority() { GetBackgroundThreads().LowerPriorities(); }

// TBB's workers also serve batches, and a thread cannot raise its priority again. So the arena
// reserves every slot for dedicated threads, which steal its tasks while waiting for a deferred
// task.
void RunInBackground(absl::FunctionRef<void()> task) {
  const int threads = GetUsableCoreCount();
  tbb::task_arena arena(threads, /*reserved_for_masters=*/threads);
  std::vector<tbb::task_group> groups(threads - 1);
  std::vector<std::jthread> workers;
  std::vector<tbb::task_handle> deferred_tasks;  // Destroyed first, to unblock `workers`.
  for (tbb::task_group& group : groups) {
    deferred_tasks.push_back(group.defer([] {}));
    workers.emplace_back([&] { GetBackgroundThreads().RunInArena(arena, [&] { group.wait(); }); });
  }
  std::async(std::launch::async, [&] { GetBackgroundThreads().RunInArena(arena, task); }).get();
}

}  // namespace minrisk::server
