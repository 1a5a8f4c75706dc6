#pragma once

#include <vector>

#include "core/policy/policy.h"

namespace minrisk {

// The probabilities at which each action is selected: see v1::PolicyRevision::ranges.
std::vector<v1::ActionRange> ComputeActionRanges(const Policy& policy);

}  // namespace minrisk
