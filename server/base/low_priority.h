#pragma once

#include "absl/functional/function_ref.h"

namespace minrisk::server {

// Permanently sets the calling thread to the lowest OS priority.
void LowerThreadPriority();

// If the calling thread has the lowest priority, yields the CPU to any runnable thread.
void YieldAtLowPriority();

// Runs `task` and its parallel loops on dedicated threads, one per core. Blocks until it finishes,
// and rethrows its exception.
void RunInBackground(absl::FunctionRef<void()> task);

// Permanently sets the running background tasks to the lowest OS priority. They start at normal
// priority, since at the lowest any CPU-bound process would starve them. Never blocks.
void LowerBackgroundPriority();

}  // namespace minrisk::server
