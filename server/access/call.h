#pragma once

#include <functional>

#include "absl/status/status.h"
#include "server/access/caller.h"
#include "server/base/memory_budget.h"

namespace minrisk::server {

// An admitted call, independent of its transport.
struct CallContext {
  Caller caller;
  // Returns DeadlineExceeded or Cancelled once the client has stopped waiting. Thread-safe.
  std::function<absl::Status()> check_cancellation;
  // The memory reserved until the response is sent. Set for ApiMethod::async_handler.
  MemoryBudget::Reservation* reservation = nullptr;
};

// Completes a call with its status. Call once, on any thread; its messages are valid until then.
using DoneCallback = std::function<void(const absl::Status&)>;

}  // namespace minrisk::server
