// Whether a policy and a model still work together after one of them changes.
//
// Models are given by their metadata (Model::outline). Each Find function returns one clause per
// problem that the change introduces, in which "it" is the candidate.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/policy/policy.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

// Whether the policy has losses for exactly the model's classes.
bool HasSameClasses(const Policy& policy, const v1::Model& model);

// The problems of `policy` with `candidate`, if it replaces `current`. `policy_name` labels them.
// Returns none unless the policy has the classes of both versions.
std::vector<std::string> FindBrokenPolicyInputs(const std::string& policy_name,
                                                const Policy& policy, const v1::Model& current,
                                                const v1::Model& candidate);

struct PolicyChange {
  const Policy* current = nullptr;  // Null for a first revision.
  const Policy& candidate;
};

// Whether the classes suggest that the policy is meant for `model`.
bool IsRelevantModel(const PolicyChange& change, const v1::Model& model);

// The problems of the candidate revision with `model`. `unfetched_sources` are the sources that
// callers name in `unfetched`.
std::vector<std::string> FindPolicyIncompatibilities(
    const PolicyChange& change, const v1::Model& model,
    std::span<const std::string> unfetched_sources);

}  // namespace minrisk
