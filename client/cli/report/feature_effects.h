// Per-feature effects for a model of any family. The server explains a baseline row, which has
// every feature's median or most frequent level, with one feature varied at a time.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/base/versions.h"
#include "client/cpp/client.h"

namespace minrisk::cli::report {

inline bool IsTransformed(const v1::Feature& feature) { return !feature.number().knots().empty(); }
inline bool HasProfiles(const v1::Model& model) {
  return model.training().profiles_size() == model.features_size();
}

// Return `count` copies of the baseline row (with text features missing) or of an all-missing row.
// There is one column per feature, in model order. Both require HasProfiles(model).
v1::Table MakeBaselineRows(const v1::Model& model, int count);
v1::Table MakeAllMissingRows(const v1::Model& model, int count);

// Contributions are clamped to this magnitude. They are infinite where a class has probability 0.
inline constexpr double kMaxContribution = 10;

// The result for the baseline row with one feature changed. Positive values favor the bad class.
struct FeatureEffectPoint {
  std::string name;
  double fraction = 0;  // Fraction of the training rows.
  double contribution = 0;
  double log_odds = 0;
};

struct FeatureEffect {
  int index = 0;                           // Index into Model.features.
  std::vector<FeatureEffectPoint> values;  // One per profile bin that has a value.
  FeatureEffectPoint missing;
  double influence = 0;  // Standard deviation of the contribution, weighted by row fraction.
};

struct FeatureEffects {
  // The most frequent class other than the good one, with which it is contrasted.
  std::string bad_class;
  // Sorted by descending influence, without text features. Empty if the model has no profiles or no
  // label. If there are too many features, only those whose bad rates vary most across bins.
  std::vector<FeatureEffect> features;
};

// Makes at most one RPC.
absl::StatusOr<FeatureEffects> FetchFeatureEffects(const Client& client,
                                                   const v1::Version& version);

}  // namespace minrisk::cli::report
