#pragma once

#include <functional>
#include <optional>

#include "absl/status/status.h"
#include "core/base/progress.h"
#include "minrisk/v1/inference.pb.h"
#include "server/access/call.h"
#include "server/base/work_queue.h"
#include "server/decisions/decision_logger.h"
#include "server/monitoring/drift_count_store.h"
#include "server/monitoring/shadow_evaluator.h"
#include "server/observability/metrics.h"
#include "server/registry/model_cache.h"
#include "server/registry/policy_registry.h"

namespace minrisk::server {

// The RPCs of v1::InferenceService, for any transport: resolves a request's model and policy,
// computes the response in the core, and records metrics. Thread-safe.
//
// Request is the request of any of its unary calls; Response is its response.
class InferenceHandler {
 public:
  InferenceHandler(ModelCache& models, const PolicyRegistry& policies, Database& database,
                   DecisionLogger& decision_logger, Metrics& metrics, DriftCountStore& drift_counts,
                   ShadowEvaluator& challenger, WorkQueue& queue)
      : models_(models),
        policies_(policies),
        database_(database),
        decision_logger_(decision_logger),
        metrics_(metrics),
        drift_counts_(drift_counts),
        challenger_(challenger),
        queue_(queue) {}

  // Never blocks or throws. A request that cannot be served inline is queued, or rejected if the
  // queue is full.
  template <typename Request, typename Response>
  void HandleRequest(const CallContext& call, const Request& request, Response& response,
                     DoneCallback done) const;

 private:
  struct LogState {
    // Whether the request must be logged, and so needs reasons regardless of `with_reasons`.
    bool is_logged = false;
    // Monitors a logged decision, once the log has stored it as a new one.
    std::function<void()> on_commit{};
  };

  template <typename Request>
  bool IsLogged(const Request& request) const;

  // Returns nullopt if the request is slow to compute or needs storage.
  template <typename Request, typename Response>
  std::optional<absl::Status> TryServeInline(const CallContext& call, const Request& request,
                                             LogState& log, Response& response) const;

  // May block on storage. A batch stops between blocks if the call is canceled.
  template <typename Request, typename Response>
  absl::Status ServeBlocking(const CallContext& call, const Request& request, LogState& log,
                             Response& response) const;

  template <typename Request, typename Response>
  absl::Status ServeWithVersion(const CallContext& call, const ResolvedVersion& version,
                                const LoadedModel& loaded, const Request& request, LogState& log,
                                Response& response, const Progress& progress) const;

  template <typename Request, typename Response>
  absl::Status DecideRows(const CallContext& call, const ResolvedVersion& version,
                          const LoadedModel& loaded, const Request& request, LogState& log,
                          Response& response, const Progress& progress) const;

  // Completes a call, after logging it if `log.is_logged`, and records the response metrics.
  template <typename Request, typename Response>
  void FinishCall(const CallContext& call, const Request& request, LogState& log,
                  const absl::Status& serve_status, Response& response, DoneCallback done) const;

  ModelCache& models_;
  const PolicyRegistry& policies_;
  Database& database_;
  DecisionLogger& decision_logger_;
  Metrics& metrics_;
  DriftCountStore& drift_counts_;
  ShadowEvaluator& challenger_;
  WorkQueue& queue_;
};

}  // namespace minrisk::server
