#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <thread>

#include "absl/status/statusor.h"
#include "minrisk/v1/inference.pb.h"
#include "server/observability/metrics.h"
#include "server/registry/model_cache.h"
#include "server/registry/resolved_policy.h"

namespace minrisk::server {

// Recomputes the live version's decisions with the version that the alias "challenger" names, and
// counts agreements. Has no other effect. Thread-safe.
//
// Uses one thread of the lowest priority. It sleeps 75% of the time, since a low priority does not
// prevent it from exhausting a container's CPU quota.
class ShadowEvaluator {
 public:
  // A request is shed if the pending requests would exceed this size.
  static constexpr int64_t kMaxPendingBytes = int64_t{32} << 20;

  ShadowEvaluator(const ModelCache& models, Metrics& metrics);
  ~ShadowEvaluator();

  // Queues a copy of a decision, if `version` is live and has a challenger. Never blocks or throws.
  // Request is a DecideRequest or a DecideBatchRequest.
  template <typename Request, typename Response>
  void EnqueueDecision(absl::string_view model, int64_t version,
                       const ResolvedPolicy& resolved_policy, const Request& request,
                       const Response& response);

 private:
  struct ShadowRequest;
  using Clock = std::chrono::steady_clock;

  void RunWorkerLoop(const std::stop_token& stop);
  void RunShadowRequest(const ShadowRequest& shadow_request, const std::stop_token& stop);
  void ThrottleWorker();

  const ModelCache& models_;
  CounterFamily& outcomes_;
  // An owning lock-free list. With a mutex, a decision could block on the low-priority thread.
  std::atomic<ShadowRequest*> pending_ = nullptr;
  std::atomic<int64_t> pending_bytes_ = 0;
  Clock::time_point last_sleep_time_;
  std::jthread worker_;
};

}  // namespace minrisk::server
