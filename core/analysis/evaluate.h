#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/frame/frame.h"
#include "core/models/model.h"
#include "core/policy/policy.h"
#include "minrisk/v1/evaluation.pb.h"

namespace minrisk {

// A version to evaluate, and the name that it has in the result.
struct EvaluationCandidate {
  std::string name;
  const Model* model = nullptr;
};

// InvalidArgument if the arguments are invalid for any table: options that are out of range or
// conflict, candidates with different units or classes, a policy with other classes, retraining
// without training options. Reads no data.
absl::Status CheckEvaluation(std::span<const EvaluationCandidate> candidates, const Policy* policy,
                             const v1::EvaluateOptions& options);

// Evaluates one candidate, or two on the same rows. `policy` may be null. Runs in parallel on the
// caller's TBB arena. InvalidArgument names the invalid option, column or cell. The caller sets
// policy_revision.
absl::StatusOr<v1::Evaluation> EvaluateModels(const Frame& table,
                                              std::span<const EvaluationCandidate> candidates,
                                              const Policy* policy,
                                              const v1::EvaluateOptions& requested,
                                              const Progress& progress = {});

}  // namespace minrisk
