#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/analysis/evaluate.h"
#include "core/base/progress.h"
#include "core/frame/frame.h"
#include "minrisk/v1/training.pb.h"
#include "server/registry/model_cache.h"
#include "server/registry/policy_registry.h"
#include "server/registry/resolved_policy.h"

namespace minrisk::server {

// The versions and the policy that an EvaluateRequest names, loaded and checked together.
class EvaluationPlan {
 public:
  // Borrows `request`. Blocks on storage. NotFoundError for an unknown name; InvalidArgument if the
  // request is invalid for any table.
  static absl::StatusOr<EvaluationPlan> PreparePlan(const v1::EvaluateRequest& request,
                                                    ModelCache& models,
                                                    const PolicyRegistry& policies);

  // The request, with each model and policy reference resolved to a version or revision number.
  v1::EvaluateRequest MakePinnedRequest() const;

  absl::StatusOr<v1::Evaluation> RunEvaluation(const Frame& table, const Progress& progress) const;
  // Evaluates on the period of the decision log that the request names.
  absl::StatusOr<v1::Evaluation> RunOnDecisionLog(Database& database,
                                                  const Progress& progress) const;

 private:
  explicit EvaluationPlan(const v1::EvaluateRequest& request)
      : request_(&request), options_(request.options()) {}

  absl::Status AddCandidate(const std::string& reference, ModelCache& models);

  const v1::EvaluateRequest* request_;
  v1::EvaluateOptions options_;
  std::vector<std::shared_ptr<const LoadedModel>> loaded_;  // Keeps the candidates alive.
  std::vector<EvaluationCandidate> candidates_;
  ResolvedPolicy resolved_policy_;  // Its policy is null if the request has none.
};

}  // namespace minrisk::server
