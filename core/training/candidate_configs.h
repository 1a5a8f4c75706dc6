// The candidate training configurations, of which cross-validation selects one.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/models/families.h"

namespace minrisk {

// How numeric features are scaled before fitting.
enum class Scaling : uint8_t { kOriginalUnits, kStandard, kNormalScores };

struct CandidateConfig {
  const Family* family = nullptr;
  Scaling scaling = Scaling::kOriginalUnits;
  bool calibrate = false;
  // Overrides the user's settings.
  v1::Settings overrides;
};

// The family that `options` name or imply or, for "auto", the families to compare. InvalidArgument
// if a family is unknown or does not support `options`.
absl::StatusOr<std::vector<const Family*>> ResolveFamilies(const v1::TrainOptions& options);

// Whether training cross-validates. Without a label there is no loss, and plain maximum likelihood
// needs no tuning or calibration unless `options` request it.
bool UsesCrossValidation(const v1::TrainOptions& options);

// The configurations of `family`, simplest first.
std::vector<CandidateConfig> ListCandidateConfigs(const Family& family, const TrainingSet& sample,
                                                  const v1::TrainOptions& options);

}  // namespace minrisk
