// Compares the training distributions of one feature in two versions of a model.
//
// A difference is reported only if it is far larger than ordinary drift, and if sampling noise at
// the two row counts cannot explain it.
#pragma once

#include <optional>
#include <string>

#include "minrisk/v1/model.pb.h"

namespace minrisk {

// One feature of one version. An imported profile is unvalidated, and may hold any values.
struct ProfiledFeature {
  const v1::Feature& feature;
  const v1::FeatureProfile& profile;  // Has no bins if the version has no training summary.
  double row_count = 0;
};

// Each function requires two features of the same type, and returns a clause that describes how
// `candidate` differs, or nullopt.

// Detects a change of scale, location, levels, level frequencies or missing-value frequency.
std::optional<std::string> FindDistributionChange(const ProfiledFeature& current,
                                                  const ProfiledFeature& candidate);

// Detects values that predict the good class in one version and the other classes in the other, as
// when two codes are swapped. Requires the same good class in both.
std::optional<std::string> FindEffectReversal(const ProfiledFeature& current,
                                              const ProfiledFeature& candidate);

}  // namespace minrisk
