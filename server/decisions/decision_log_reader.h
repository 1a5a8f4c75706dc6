#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "minrisk/v1/decision_log.pb.h"
#include "server/access/caller.h"
#include "server/registry/model_cache.h"
#include "server/registry/policy_registry.h"
#include "server/store/database.h"

namespace minrisk::server {

// The RPCs of v1::DecisionLogService on logged decisions. Each is written to the audit trail before
// its response is sent. Thread-safe.
class DecisionLogReader {
 public:
  DecisionLogReader(Database& database, ModelCache& models, const PolicyRegistry& policies)
      : database_(database), models_(models), policies_(policies) {}

  absl::StatusOr<v1::GetDecisionResponse> GetDecision(const Caller& caller,
                                                      const v1::GetDecisionRequest& request);
  absl::StatusOr<v1::ListDecisionsResponse> ListDecisions(const Caller& caller,
                                                          const v1::ListDecisionsRequest& request);
  absl::StatusOr<v1::ReplayDecisionResponse> ReplayDecision(
      const Caller& caller, const v1::ReplayDecisionRequest& request);
  absl::StatusOr<v1::EraseDecisionResponse> EraseDecision(const Caller& caller,
                                                          const v1::EraseDecisionRequest& request);
  absl::StatusOr<v1::ReportOutcomesResponse> ReportOutcomes(
      const Caller& caller, const v1::ReportOutcomesRequest& request);

 private:
  // Finds a decision, and audits that as `action`.
  absl::StatusOr<v1::LoggedDecision> FetchDecision(const Caller& caller, absl::string_view action,
                                                   const std::string& model, const std::string& id);
  absl::StatusOr<v1::DecideResponse> RecomputeDecision(const std::string& model,
                                                       const v1::LoggedDecision& decision);

  Database& database_;
  ModelCache& models_;
  const PolicyRegistry& policies_;
};

}  // namespace minrisk::server
