// Evaluates a model on a grid over one or two numeric features.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/report/feature_effects.h"
#include "client/cli/report/plot.h"
#include "client/cpp/client.h"
#include "core/policy/policy.h"

namespace minrisk::cli::report {

// A numeric feature and its training range, excluding extreme outliers.
struct FeatureExtent {
  int feature = 0;  // Index into Model.features.
  Axis axis;
};

// Returns every numeric feature that has a profile, by descending influence.
std::vector<FeatureExtent> ListNumericExtents(const v1::Model& model,
                                              const FeatureEffects& effects);

using FeaturePlane = std::array<FeatureExtent, 2>;

// Returns the two `extents` in `names`. If `names` is empty, returns the first two, if they exist.
absl::StatusOr<std::optional<FeaturePlane>> ChoosePlane(const v1::Model& model,
                                                        std::span<const FeatureExtent> extents,
                                                        std::span<const std::string> names);

// The results for the baseline row on a square grid, in row-major order from the bottom.
struct GridRegions {
  bool by_policy = false;
  std::vector<std::string> names;  // The policy's actions, else the classes, else the clusters.
  std::vector<int> cells;          // Each cell's index in `names`.
  std::vector<bool> novel;
};

// A novel cell gets the action that it would have if it were not. `policy` may be null, and is
// ignored if its losses need a field that the grid cannot supply.
absl::StatusOr<GridRegions> FetchRegions(const Client& client, const v1::Version& version,
                                         const FeaturePlane& plane, const Policy* policy);

// Each class's density along one feature, with all other features missing.
struct ClassDensities {
  FeatureExtent extent;
  std::vector<std::vector<PlotPoint>> curves;  // In the order of the classes.
};

// Returns whether the server's density curves must be normalized to integrate to 1.
bool NeedsScaling(const v1::Model& model);

// Returns curves for up to kMaxDensities `extents`, or none if the model family has no density.
absl::StatusOr<std::vector<ClassDensities>> FetchDensities(const Client& client,
                                                           const v1::Version& version,
                                                           std::span<const FeatureExtent> extents);

}  // namespace minrisk::cli::report
