#pragma once

#include <functional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "minrisk/v1/inference.pb.h"
#include "server/access/call.h"
#include "server/decisions/group_committer.h"
#include "server/decisions/log_settings.h"
#include "server/observability/metrics.h"
#include "server/store/database.h"

namespace minrisk::server {

// Logs a decision before it is returned to the caller. Thread-safe, and never blocks or throws.
class DecisionLogger {
 public:
  // Completes a call, on any thread. `is_new` is whether the decision is returned for the first
  // time.
  using CompletionCallback = std::function<void(const absl::Status& status, bool is_new)>;

  DecisionLogger(Database& database, const LogSettings& settings, Metrics& metrics)
      : settings_(settings),
        metrics_(metrics),
        single_committer_(database),
        batch_committer_(database) {}

  // Whether decisions by "credit" or "credit@3" must go through LogDecision.
  bool IsLogged(absl::string_view reference) const;

  // `request` is a DecideRequest or a DecideBatchRequest, and `decide_status` is the status of
  // computing `response`. The call succeeds only once `response` is logged and has its decision
  // ids. Its reasons are logged, and then removed unless the request has `with_reasons`.
  //
  // If the log contains the request id, `response` is replaced by the stored one, even if
  // `decide_status` is an error. AlreadyExists if the id was used for another request;
  // FailedPrecondition if its decision was erased.
  template <typename Request, typename Response>
  void LogDecision(const CallContext& call, const Request& request,
                   const absl::Status& decide_status, Response& response,
                   CompletionCallback on_done);

 private:
  const LogSettings& settings_;
  Metrics& metrics_;
  GroupCommitter single_committer_;
  GroupCommitter batch_committer_;  // Separate, so that batches do not delay single rows.
};

}  // namespace minrisk::server
