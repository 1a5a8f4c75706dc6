#include "core/models/novelty_model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/normal.h"
#include "core/base/status_macros.h"
#include "core/models/folds.h"
#include "core/models/gaussian/mixture_fit.h"
#include "core/schema/quantiles.h"

namespace minrisk {
namespace {

constexpr size_t kFitRows = 4096;
constexpr size_t kMaxComponents = 12;
constexpr size_t kRowsPerComponent = 100;
constexpr size_t kMaxTotalLevels = 1'000'000;
constexpr int kIterations = 25;

// The prior's weight as a fraction of a component's, so that none collapses onto a repeated value.
constexpr double kShrinkageFraction = 0.1;

// The limit is this quantile of the held-out excess NLL, plus kMarginFraction of its distance from
// the median, plus kMarginNats, so that in-distribution rows are almost never flagged.
constexpr double kTailQuantile = 0.999;
constexpr double kMarginFraction = 0.25;
constexpr double kMarginNats = 6;

absl::StatusOr<v1::Mixture> FitSmallMixture(const TrainingSet& sample, uint64_t seed,
                                            const Progress& progress) {
  const size_t levels = std::accumulate(sample.layout.level_counts.begin(),
                                        sample.layout.level_counts.end(), size_t{1});
  // Uses the total weight, so that a few heavy rows, as in a banded table, get several components.
  const auto by_rows = static_cast<size_t>(sample.total_weight()) / kRowsPerComponent;
  const size_t components =
      std::clamp<size_t>(std::min(by_rows, kMaxTotalLevels / levels), 1, kMaxComponents);
  const MixturePrior prior = MakeMixturePrior(
      sample, {}, 2 + kShrinkageFraction * sample.total_weight() / static_cast<double>(components));
  MixtureProblem problem{sample, sample.layout, prior};
  problem.max_iterations = kIterations;
  problem.tolerance = 1e-2;
  problem.starts = 1;
  problem.extra_components = 0;
  ASSIGN_OR_RETURN(MixtureFit fit,
                   FitMixture(problem, static_cast<int>(components), seed, progress));
  return std::move(fit.mixture);
}

// The midpoints of kDrawCount equal-probability strata, and their normal quantiles.
struct Strata {
  std::array<double, NoveltyModel::kDrawCount> quantiles{};
  std::array<double, NoveltyModel::kDrawCount> normals{};
};

// Each column has its own permutation of the strata: Latin hypercube sampling.
const Strata& GetStrata(size_t column) {
  constexpr size_t kOrders = 128;
  static const std::vector<Strata> kAll = [] {
    Strata sorted;
    std::array<size_t, NoveltyModel::kDrawCount> order{};
    for (size_t i = 0; i < order.size(); ++i) {
      sorted.quantiles[i] = (static_cast<double>(order[i] = i) + 0.5) / NoveltyModel::kDrawCount;
      sorted.normals[i] = ComputeNormalQuantile(sorted.quantiles[i]);
    }
    std::vector<Strata> all(kOrders);
    std::mt19937_64 random(order.size());
    for (Strata& strata : all) {
      std::ranges::shuffle(order, random);
      for (size_t i = 0; i < order.size(); ++i) {
        strata.quantiles[i] = sorted.quantiles[order[i]];
        strata.normals[i] = sorted.normals[order[i]];
      }
    }
    return all;
  }();
  return kAll[column % kOrders];
}

// Returns `rows` with its numeric columns replaced by `numbers`.
RowBlock ReplaceNumericColumns(RowBlock rows, const Columns<double>& numbers) {
  rows.numbers = numbers.view(0, numbers.rows());
  return rows;
}

}  // namespace

absl::StatusOr<NoveltyModel> NoveltyModel::LoadFromProto(const v1::Population& serialized,
                                                         const FeatureLayout& layout) {
  NoveltyModel novelty_model;
  RETURN_IF_ERROR(CheckCount("maps", serialized.maps().size(), layout.numeric_count));
  for (const v1::NumberFeature& map_proto : serialized.maps()) {
    absl::StatusOr<NumberMap> map = NumberMap::LoadFromProto(map_proto);
    RETURN_IF_ERROR(
        PrependLocation(absl::StrCat("maps[", novelty_model.maps_.size(), "]"), map.status()));
    novelty_model.maps_.push_back(*std::move(map));
  }
  const double range = serialized.limit() - serialized.typical_surprise();
  if (!std::isnormal(range) || range < 0)
    return InvalidArgumentError("limit must be above typical_surprise.");
  if (!serialized.ranges().empty())
    RETURN_IF_ERROR(CheckCount("ranges", serialized.ranges().size(), layout.numeric_count));
  for (const v1::Range& feature_range : serialized.ranges()) {
    RETURN_IF_ERROR(CheckFinite("a range's low and high",
                                std::array{feature_range.low(), feature_range.high()}, 2));
    RETURN_IF_ERROR(
        CheckPositive("a range's reaches",
                      std::array{feature_range.reach_below(), feature_range.reach_above()}, 2));
  }
  ASSIGN_OR_RETURN(novelty_model.mixture_, Mixture::LoadFromProto(serialized.mixture(), layout));

  novelty_model.number_entropies_.assign(layout.numeric_count, {.factor = 0});
  novelty_model.level_entropies_.resize(layout.level_counts.size());
  for (const v1::Component& component : serialized.mixture().components()) {
    if (!component.covariance().empty())
      return InvalidArgumentError("its covariances must be diagonal.");
    for (int j = 0; j < component.variances_size(); ++j) {
      novelty_model.number_entropies_[j].offset +=
          component.weight() * (kHalfLogTwoPi + (1 + std::log(component.variances(j))) / 2);
    }
    for (int j = 0; j < component.tables_size(); ++j) {
      for (const double p : component.tables(j).probabilities()) {
        if (p > 0) novelty_model.level_entropies_[j] -= component.weight() * p * std::log(p);
      }
    }
  }
  novelty_model.serialized_ = serialized;
  return novelty_model;
}

absl::StatusOr<v1::Population> NoveltyModel::FitPopulation(const TrainingSet& sample, uint64_t seed,
                                                           const Progress& progress) {
  TrainingSet subsample = sample.SelectSubset(sample.SubsampleRows(kFitRows, seed));
  // Rescales the weights, so that the effective sample size is that of the subsample.
  const double rows =
      std::clamp<double>(subsample.total_weight(), static_cast<double>(subsample.size()),
                         kFitRows + subsample.class_count);
  const double scale = rows / subsample.total_weight();
  for (double& weight : subsample.weights) weight *= scale;

  v1::Population serialized;
  serialized.set_limit(1);
  TrainingSet mapped = subsample;
  for (size_t j = 0; j < subsample.layout.numeric_count; ++j) {
    *serialized.add_maps() = FitNormalScores(subsample.rows.numbers[j], subsample.weights);
    ASSIGN_OR_RETURN(const NumberMap map, NumberMap::LoadFromProto(*serialized.maps().rbegin()));
    map.EncodeValues({subsample.rows.numbers[j], subsample.size()}, mapped.rows.numbers[j]);
  }

  // Two-fold cross-validation of the excess NLL.
  const Folds halves(subsample, 2, seed);
  std::vector<double> excess_nlls;
  std::vector<double> weights;
  for (int half = 0; half < 2; ++half) {
    ASSIGN_OR_RETURN(*serialized.mutable_mixture(),
                     FitSmallMixture(mapped.SelectSubset(halves.SelectTrainingRows(half)), seed,
                                     progress.MakeStep(half, 4)));
    ASSIGN_OR_RETURN(const NoveltyModel novelty_model, LoadFromProto(serialized, subsample.layout));
    const TrainingSet held_out = subsample.SelectSubset(halves.SelectTrainingRows(1 - half));
    for (size_t b = 0; b < held_out.rows.block_count(); ++b) {
      const Columns<double> block = novelty_model.ComputeExcessNll(held_out.rows.block(b));
      excess_nlls.insert(excess_nlls.end(), block[0], block[0] + block.rows());
    }
    weights.append_range(held_out.weights);
  }
  const std::vector<WeightedValue> weighted_values = SumWeightsByValue(excess_nlls.data(), weights);
  const double tail_nll = ComputeWeightedQuantile(weighted_values, kTailQuantile);
  serialized.set_typical_surprise(ComputeWeightedQuantile(weighted_values, 0.5));
  serialized.set_limit(tail_nll + kMarginFraction * (tail_nll - serialized.typical_surprise()) +
                       kMarginNats);
  ASSIGN_OR_RETURN(*serialized.mutable_mixture(),
                   FitSmallMixture(mapped, seed, progress.MakeSubrange(0.5, 1)));
  return serialized;
}

Columns<double> NoveltyModel::MapToNormalScores(const RowBlock& rows) const {
  auto mapped = Columns<double>::CreateUninitialized(maps_.size(), rows.size());
  for (size_t j = 0; j < maps_.size(); ++j)
    maps_[j].EncodeValues({rows.numbers[j], rows.size()}, mapped[j]);
  return mapped;
}

Columns<double> NoveltyModel::ComputeExcessNll(const RowBlock& rows) const {
  Columns<double> out(1, rows.size());
  double* const sums = out[0];
  mixture_.AddLogDensity(ReplaceNumericColumns(rows, MapToNormalScores(rows)), sums);
  AddParabolas(rows.numbers, number_entropies_, sums);
  for (size_t j = 0; j < level_entropies_.size(); ++j) {
    for (size_t i = 0; i < rows.size(); ++i) {
      sums[i] += rows.categories[j][i] == kUnknownLevel ? 0 : level_entropies_[j];
    }
  }
  RescaleValues({sums, rows.size()}, -1, 0);
  return out;
}

Columns<double> NoveltyModel::ComputeNovelty(const RowBlock& rows) const {
  Columns<double> out = ComputeExcessNll(rows);
  const double typical = serialized_.typical_surprise();
  const double unit = 1 / (serialized_.limit() - typical);
  RescaleValues({out[0], rows.size()}, unit, -typical * unit);
  // Checks each range separately: among many columns, one extreme value barely changes the NLL.
  for (size_t j = 0; const v1::Range& range : serialized_.ranges()) {
    const std::span<const double> cells(rows.numbers[j++], rows.size());
    if (!HasValueOutside(cells, range.low(), range.high())) continue;
    for (size_t i = 0; i < cells.size(); ++i) {
      const double excess = std::fmax((range.low() - cells[i]) / range.reach_below(),
                                      (cells[i] - range.high()) / range.reach_above());
      if (excess > 0) out[0][i] = std::max(out[0][i], excess);
    }
  }
  return out;
}

Columns<double> NoveltyModel::ComputeMemberships(const RowBlock& rows) const {
  return mixture_.ComputeResponsibilities(ReplaceNumericColumns(rows, MapToNormalScores(rows)));
}

void NoveltyModel::DrawFeature(const FeatureLayout::Feature& feature,
                               const Columns<double>& memberships, size_t row,
                               EncodedRows& copies) const {
  size_t k = 0;
  double cumulative = memberships[0][row];
  for (size_t i = 0; i < kDrawCount; ++i) {
    while ((static_cast<double>(i) + 0.5) / kDrawCount > cumulative &&
           k + 1 < memberships.count()) {
      cumulative += memberships[++k][row];
    }
    const v1::Component& component = serialized_.mixture().components(static_cast<int>(k));
    bool missing = false;
    if (const int j = feature.categorical_index; j != FeatureLayout::kNone) {
      copies.categories[j][i] =
          mixture_.GetLevelAtQuantile(k, j, GetStrata(maps_.size() + j).quantiles[i]);
      missing = copies.categories[j][i] == 1;
    }
    if (const int j = feature.numeric_index; j != FeatureLayout::kNone) {
      double z = component.mean(j) + std::sqrt(component.variances(j)) * GetStrata(j).normals[i];
      // The second knots from each end are the minimum and maximum training values.
      const auto& scores = serialized_.maps(j).scores();
      if (scores.size() >= 4) z = std::clamp(z, scores[1], scores[scores.size() - 2]);
      copies.numbers[j][i] = missing ? kUnknownNumber : maps_[j].DecodeValue(z);
    }
  }
}

}  // namespace minrisk
