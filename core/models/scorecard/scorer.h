#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/models/scorer.h"
#include "minrisk/v1/scorecard.pb.h"

namespace minrisk {

// Validates `serialized`. InvalidArgument names the invalid field.
//
// A feature's contribution is its main-effect entry plus half of its entry in each pair table, so
// the log-scores of a row with all values unknown, plus a row's contributions, are that row's
// log-scores.
absl::StatusOr<std::unique_ptr<const Scorer>> LoadScorecard(const v1::Scorecard& serialized,
                                                            size_t classes,
                                                            const FeatureLayout& layout);

}  // namespace minrisk
