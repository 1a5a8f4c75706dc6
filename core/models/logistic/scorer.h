#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/models/scorer.h"

namespace minrisk {

// Log-scores that are linear in the numeric features and have an entry per level. See v1::Linear.
absl::StatusOr<std::unique_ptr<const Scorer>> LoadLinearScorer(const v1::Linear& serialized,
                                                               size_t classes,
                                                               const FeatureLayout& layout);

}  // namespace minrisk
