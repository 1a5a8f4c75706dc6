#include "client/cli/report/model_grid.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "client/cli/base/versions.h"
#include "core/base/errors.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/policy/action_selector.h"
#include "core/wire/frames.h"

namespace minrisk::cli::report {
namespace {

// The plot shows these flags as a paler shade of the action that the cell would otherwise get.
constexpr uint32_t kNoveltyFlags = v1::FLAG_NOVEL | v1::FLAG_ZERO_DENSITY;

// Grid resolution is reduced so that request and response together have at most this many values.
constexpr int kMaxGridValues = 1'000'000;
constexpr int kMaxGridSide = 120;
constexpr int kCurvePoints = 140;
constexpr size_t kMaxDensities = 12;

std::optional<Axis> ComputePlotRange(const v1::FeatureProfile& profile) {
  std::vector<const v1::ProfileBin*> bins;
  for (const v1::ProfileBin& bin : profile.bins()) {
    if (bin.has_median()) bins.push_back(&bin);
  }
  if (bins.empty()) return std::nullopt;
  const v1::ProfileBin& first = *bins.front();
  const v1::ProfileBin& last = *bins.back();
  const double half_range = (last.median() - first.median()) / 2;
  const double margin = half_range / 5;
  const double low = std::max(first.low(), first.median() - half_range) - margin;
  const double high = std::min(last.high(), last.median() + half_range) + margin;
  return Axis::MakeExactRange(profile.name(), first.low() >= 0 ? std::max(low, 0.0) : low, high);
}

// Returns the center of interval `index` when `axis` is divided into `count` equal intervals.
double ComputeCellCenter(const Axis& axis, int index, int count) {
  return std::lerp(axis.low, axis.high, (index + 0.5) / count);
}

double& GetMutableCell(v1::Table& rows, const FeatureExtent& extent, int row) {
  return *rows.mutable_columns(extent.feature)->mutable_numbers()->mutable_values()->Mutable(row);
}

v1::Table MakeGrid(const v1::Model& model, const FeaturePlane& plane) {
  const int values_per_row = model.features_size() + 2 * model.classes_size();
  const int side =
      std::clamp(static_cast<int>(std::sqrt(kMaxGridValues / values_per_row)), 2, kMaxGridSide);
  v1::Table rows = MakeBaselineRows(model, side * side);
  for (int row = 0; row < side * side; ++row) {
    GetMutableCell(rows, plane[0], row) = ComputeCellCenter(plane[0].axis, row % side, side);
    GetMutableCell(rows, plane[1], row) = ComputeCellCenter(plane[1].axis, row / side, side);
  }
  return rows;
}

// Returns whether every loss field of `policy` is a numeric feature, non-negative in training.
bool CanDecideGrid(const v1::Model& model, const Policy& policy) {
  const auto& profiles = model.training().profiles();
  return std::ranges::all_of(policy.fields(), [&](const std::string& field) {
    const auto match = std::ranges::find(profiles, field, &v1::FeatureProfile::name);
    const std::optional<Axis> range =
        match == profiles.end() ? std::nullopt : ComputePlotRange(*match);
    return range && range->low >= 0;
  });
}

absl::StatusOr<std::vector<int>> SelectGridActions(const Policy& policy,
                                                   std::span<const std::string> classes,
                                                   const v1::Table& grid,
                                                   const v1::PredictBatchResponse& response) {
  ASSIGN_OR_RETURN(const Frame frame, MakeFrame(grid));
  ASSIGN_OR_RETURN(const CompiledPolicy compiled, CompilePolicy(policy, classes));
  CellErrorCollector errors;
  const ActionSelector selector(compiled, frame, errors);
  RETURN_IF_ERROR(errors.status());
  Columns<double> posteriors(classes.size(), frame.row_count());
  for (size_t c = 0; const v1::Column& column : response.posterior()) {
    std::ranges::copy(column.numbers().values(), posteriors[c++]);
  }
  std::vector<uint32_t> flags;
  for (const uint32_t bits : response.flags()) flags.push_back(bits & ~kNoveltyFlags);
  return std::vector(std::from_range, selector.SelectActions(posteriors, 0, flags).actions);
}

std::vector<bool> MakeNoveltyMask(const google::protobuf::RepeatedField<uint32_t>& flags) {
  std::vector<bool> novel;
  for (const uint32_t bits : flags) {
    novel.push_back((bits & kNoveltyFlags) != 0);
  }
  return novel;
}

absl::StatusOr<v1::GetDensityBatchResponse> RequestDensities(const Client& client,
                                                             const v1::Version& version,
                                                             v1::Table rows) {
  v1::GetDensityBatchRequest request;
  request.set_model(FormatPinnedName(version));
  *request.mutable_rows() = std::move(rows);
  return client.GetDensity(request);
}

GridRegions ReadClusters(const v1::GetDensityBatchResponse& response) {
  GridRegions regions{.names = {"like the training rows"},
                      .cells = std::vector<int>(response.flags_size()),
                      .novel = MakeNoveltyMask(response.flags())};
  if (response.clusters().empty()) return regions;
  regions.names.clear();
  for (int k = 1, last = std::ranges::max(response.clusters()); k <= last; ++k) {
    regions.names.push_back(absl::StrCat("cluster ", k));
  }
  std::ranges::transform(response.clusters(), regions.cells.begin(), [](int k) { return k - 1; });
  return regions;
}

// Omits points at which the density is infinite.
std::vector<PlotPoint> ReadCurve(const Axis& axis, std::span<const double> log_densities,
                                 bool scale) {
  double peak = -HUGE_VAL;
  for (const double log_density : log_densities)
    peak = std::isfinite(log_density) ? std::max(peak, log_density) : peak;
  const double shift = scale && std::isfinite(peak) ? peak : 0;
  std::vector<PlotPoint> curve;
  double area = 0;
  for (int i = 0; i < kCurvePoints; ++i) {
    const double density = std::exp(log_densities[i] - shift);
    if (!std::isfinite(density)) continue;
    curve.push_back({ComputeCellCenter(axis, i, kCurvePoints), density});
    area += density * (axis.high - axis.low) / kCurvePoints;
  }
  for (PlotPoint& point : curve) point.y /= scale && area > 0 ? area : 1;
  return curve;
}

}  // namespace

std::vector<FeatureExtent> ListNumericExtents(const v1::Model& model,
                                              const FeatureEffects& effects) {
  std::vector<FeatureExtent> extents;
  if (!HasProfiles(model)) return extents;
  for (int f = 0; f < model.features_size(); ++f) {
    std::optional<Axis> range = ComputePlotRange(model.training().profiles(f));
    if (range && model.features(f).has_number()) extents.push_back({f, *std::move(range)});
  }
  std::ranges::sort(extents, {}, [&](const FeatureExtent& extent) {
    return std::pair(std::ranges::find(effects.features, extent.feature, &FeatureEffect::index),
                     extent.feature);
  });
  return extents;
}

absl::StatusOr<std::optional<FeaturePlane>> ChoosePlane(const v1::Model& model,
                                                        std::span<const FeatureExtent> extents,
                                                        std::span<const std::string> names) {
  if (names.empty()) {
    return extents.size() < 2 ? std::optional<FeaturePlane>()
                              : FeaturePlane{extents[0], extents[1]};
  }
  if (names.size() != 2 || names[0] == names[1]) {
    return InvalidArgumentError("--plane needs two different features: --plane X --plane Y.");
  }
  if (extents.size() < 2) {
    return InvalidArgumentError(
        "--plane needs two numeric features with recorded training ranges, and this ",
        "version has ", extents.size(), ". Omit --plane.");
  }
  std::vector<std::string> valid_names;
  for (const FeatureExtent& extent : extents)
    valid_names.push_back(model.features(extent.feature).name());
  FeaturePlane plane;
  for (size_t i = 0; i < plane.size(); ++i) {
    const auto match = std::ranges::find(valid_names, names[i]);
    if (match == valid_names.end()) {
      return InvalidArgumentError("--plane: ", QuoteText(names[i]),
                                  " is not a numeric feature. Choose from ",
                                  QuoteTexts(valid_names), ".");
    }
    plane[i] = extents[match - valid_names.begin()];
  }
  return plane;
}

absl::StatusOr<GridRegions> FetchRegions(const Client& client, const v1::Version& version,
                                         const FeaturePlane& plane, const Policy* policy) {
  const v1::Model& model = version.outline();
  v1::Table grid = MakeGrid(model, plane);
  if (!HasLabel(model)) {
    ASSIGN_OR_RETURN(const auto response, RequestDensities(client, version, std::move(grid)));
    return ReadClusters(response);
  }
  const bool by_policy = policy != nullptr && CanDecideGrid(model, *policy);
  const std::vector<std::string> classes(model.classes().begin(), model.classes().end());
  const Policy effective_policy = by_policy ? *policy : Policy::MakeZeroOne(classes);
  // Uses Predict, because Decide would write these synthetic rows to a model's decision log.
  v1::PredictBatchRequest request;
  request.set_model(FormatPinnedName(version));
  *request.mutable_rows() = std::move(grid);
  ASSIGN_OR_RETURN(const v1::PredictBatchResponse response, client.Predict(request));
  ASSIGN_OR_RETURN(std::vector<int> cells,
                   SelectGridActions(effective_policy, classes, request.rows(), response));
  return GridRegions{
      .by_policy = by_policy,
      .names = {effective_policy.actions().begin(), effective_policy.actions().end()},
      .cells = std::move(cells),
      .novel = MakeNoveltyMask(response.flags())};
}

bool NeedsScaling(const v1::Model& model) {
  return model.family() == "knn" ||
         std::ranges::any_of(model.features(), &v1::Feature::missing_is_evidence);
}

absl::StatusOr<std::vector<ClassDensities>> FetchDensities(const Client& client,
                                                           const v1::Version& version,
                                                           std::span<const FeatureExtent> extents) {
  const v1::Model& model = version.outline();
  std::vector<ClassDensities> result;
  for (const FeatureExtent& extent : extents.first(std::min(extents.size(), kMaxDensities))) {
    v1::Table rows = MakeAllMissingRows(model, kCurvePoints);
    for (int row = 0; row < kCurvePoints; ++row) {
      GetMutableCell(rows, extent, row) = ComputeCellCenter(extent.axis, row, kCurvePoints);
    }
    const auto response = RequestDensities(client, version, std::move(rows));
    if (absl::IsFailedPrecondition(response.status())) break;
    RETURN_IF_ERROR(response.status());
    ClassDensities& densities = result.emplace_back(ClassDensities{extent, {}});
    for (const v1::Column& log_densities : response->log_densities()) {
      densities.curves.push_back(
          ReadCurve(extent.axis, AsSpan(log_densities.numbers().values()), NeedsScaling(model)));
    }
  }
  return result;
}

}  // namespace minrisk::cli::report
