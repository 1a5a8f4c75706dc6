#include "core/analysis/profile_comparison.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/base/errors.h"
#include "core/schema/encoder.h"
#include "core/schema/levels.h"
#include "core/schema/quantiles.h"
#include "core/schema/rare_values.h"

namespace minrisk {
namespace {

// Distances are differences of probability: Kolmogorov-Smirnov for numbers, total variation for
// levels. For a normal feature, 0.2 is a shift of half a standard deviation (a PSI of 0.25), and
// 0.5 is a shift of 1.35.
constexpr double kDriftDistance = 0.2;
constexpr double kMaxDistance = 0.5;

// The factor between typical magnitudes that counts as a change of scale.
constexpr double kMaxScaleRatio = 3;

// The fraction of rows whose levels the candidate may lack.
constexpr double kMaxLostFraction = 0.05;
// A level's absence is evidence only if this many rows with it were expected.
constexpr double kMinExpectedRowCount = 10;

bool HasRows(const v1::ProfileBin& bin) { return bin.share() > 0 && bin.share() < 2; }

// `bin_count` is 1 for a comparison of cumulative distributions.
bool ExceedsDrift(double distance, double current_row_count, double candidate_row_count,
                  size_t bin_count = 1) {
  const double noise = (1.6 + 0.4 * std::sqrt(static_cast<double>(bin_count))) *
                       std::sqrt(1 / current_row_count + 1 / candidate_row_count);
  return distance > kMaxDistance && distance > kDriftDistance + noise;
}

// Weighted points that approximate a numeric distribution. The weights are row counts.
class NumericSample {
 public:
  explicit NumericSample(const ProfiledFeature& source) {
    for (const v1::ProfileBin& bin : source.profile.bins()) {
      if (!bin.has_median() || !HasRows(bin)) continue;
      AddRange(bin.low(), bin.median(), source.row_count * bin.share() / 2);
      AddRange(bin.median(), bin.high(), source.row_count * bin.share() / 2);
    }
    // An imported model's standardization holds the mean and standard deviation of its rows.
    const v1::NumberFeature& number = source.feature.number();
    if (source.profile.bins().empty() && number.center() != 0 && number.has_scale()) {
      AddRange(number.center() - 2 * number.scale(), number.center() + 2 * number.scale(),
               source.row_count);
    }
  }

  std::vector<WeightedValue> AggregateValues() const {
    return SumWeightsByValue(values_.data(), weights_);
  }

  // The absolute values, without zeros.
  std::vector<WeightedValue> AggregateMagnitudes() const {
    std::vector<double> magnitudes(values_.size());
    std::ranges::transform(values_, magnitudes.begin(), [](double value) {
      return value == 0 ? std::nan("") : std::abs(value);
    });
    return SumWeightsByValue(magnitudes.data(), weights_);
  }

 private:
  // Interpolates geometrically where it can, since a range in a tail may span orders of magnitude.
  void AddRange(double low, double high, double weight) {
    constexpr int kPointCount = 8;
    for (int i = 0; i < kPointCount; ++i) {
      const double t = (i + 0.5) / kPointCount;
      values_.push_back(low * high > 0 ? low * std::pow(high / low, t) : std::lerp(low, high, t));
      weights_.push_back(weight / kPointCount);
    }
  }

  std::vector<double> values_;
  std::vector<double> weights_;
};

// The Kolmogorov-Smirnov distance.
double ComputeCdfDistance(std::span<const WeightedValue> first,
                          std::span<const WeightedValue> second) {
  std::map<double, double> steps;
  const double first_total = SumValueWeights(first);
  const double second_total = SumValueWeights(second);
  for (const WeightedValue& entry : first) steps[entry.value] += entry.weight / first_total;
  for (const WeightedValue& entry : second) steps[entry.value] -= entry.weight / second_total;
  double difference = 0;
  double distance = 0;
  for (const auto& [value, step] : steps) {
    difference += step;
    distance = std::max(distance, std::abs(difference));
  }
  return distance;
}

// Whether the central quantiles of `larger` all exceed those of `smaller` by kMaxScaleRatio. This
// detects a new scale where zeros or a heavy tail keep the cumulative distributions close.
bool HasLargerScale(std::span<const WeightedValue> larger, std::span<const WeightedValue> smaller) {
  const auto compute_margin = [](std::span<const WeightedValue> weighted_values) {
    return kDriftDistance / 2 + 1.5 / std::sqrt(SumValueWeights(weighted_values));
  };
  const double larger_margin = compute_margin(larger);
  const double smaller_margin = compute_margin(smaller);
  return larger_margin < 0.5 && smaller_margin < 0.5 &&
         ComputeWeightedQuantile(larger, 0.5 - larger_margin) >
             kMaxScaleRatio * ComputeWeightedQuantile(smaller, 0.5 + smaller_margin);
}

std::optional<std::string> FindNumericChange(const ProfiledFeature& current,
                                             const ProfiledFeature& candidate) {
  const NumericSample current_sample(current);
  const NumericSample candidate_sample(candidate);
  const std::string name = QuoteText(current.feature.name());
  const std::vector<WeightedValue> old_magnitudes = current_sample.AggregateMagnitudes();
  const std::vector<WeightedValue> new_magnitudes = candidate_sample.AggregateMagnitudes();
  if (HasLargerScale(old_magnitudes, new_magnitudes) ||
      HasLargerScale(new_magnitudes, old_magnitudes)) {
    return absl::StrFormat("it has %s on another scale, typically %.3g instead of %.3g", name,
                           ComputeWeightedQuantile(new_magnitudes, 0.5),
                           ComputeWeightedQuantile(old_magnitudes, 0.5));
  }
  const std::vector<WeightedValue> old_values = current_sample.AggregateValues();
  const std::vector<WeightedValue> new_values = candidate_sample.AggregateValues();
  if (old_values.empty() || new_values.empty() ||
      !ExceedsDrift(ComputeCdfDistance(old_values, new_values), SumValueWeights(old_values),
                    SumValueWeights(new_values))) {
    return std::nullopt;
  }
  return absl::StrFormat(
      "it has the quartiles of %s at %.5g and %.5g instead of %.5g and %.5g", name,
      ComputeWeightedQuantile(new_values, 0.25), ComputeWeightedQuantile(new_values, 0.75),
      ComputeWeightedQuantile(old_values, 0.25), ComputeWeightedQuantile(old_values, 0.75));
}

// The levels of `current` that `candidate` would treat as unseen, if they are frequent.
std::optional<std::string> FindLostLevels(const ProfiledFeature& current,
                                          const ProfiledFeature& candidate) {
  const std::vector<std::string> levels = ListLevels(current.feature);
  std::vector<std::pair<std::string, double>> fractions;
  for (const v1::ProfileBin& bin : current.profile.bins()) {
    if (bin.has_level() && HasRows(bin)) fractions.emplace_back(bin.level(), bin.share());
  }
  if (current.profile.bins().empty()) {
    for (const std::string& level : levels) {
      fractions.emplace_back(level, 1.0 / static_cast<double>(levels.size()));
    }
  }
  const LevelIndex index(ListLevels(candidate.feature));
  const double row_count = std::min(current.row_count, candidate.row_count);
  // A level near the threshold of pooling may be pooled in one version and not in the other.
  const double min_row_count = candidate.feature.category().pooled_level().empty()
                                   ? kMinExpectedRowCount
                                   : 3 * kMinRowsPerValue;
  std::vector<std::string> lost_levels;
  double lost_fraction = 0;
  for (const auto& [level, fraction] : fractions) {
    if (level == current.feature.category().pooled_level() || index.MatchLevel(level) >= 0 ||
        fraction * row_count < min_row_count) {
      continue;
    }
    lost_levels.push_back(level);
    lost_fraction += fraction;
  }
  if (lost_fraction <= kMaxLostFraction) return std::nullopt;
  return absl::StrCat("it lacks the levels ", QuoteTexts(lost_levels), " of ",
                      QuoteText(current.feature.name()));
}

struct BinPair {
  const v1::ProfileBin* current;
  const v1::ProfileBin* candidate;
};

// The levels that both profiles have, matched as a request's values are.
std::vector<BinPair> MatchLevelBins(const ProfiledFeature& current,
                                    const ProfiledFeature& candidate) {
  std::vector<std::string> levels;
  std::vector<const v1::ProfileBin*> bins;
  for (const v1::ProfileBin& bin : candidate.profile.bins()) {
    if (!bin.has_level() || !HasRows(bin)) continue;
    // The two pools hold different values.
    if (bin.level() == candidate.feature.category().pooled_level()) continue;
    levels.push_back(bin.level());
    bins.push_back(&bin);
  }
  const LevelIndex index(levels);
  std::vector<BinPair> pairs;
  for (const v1::ProfileBin& bin : current.profile.bins()) {
    if (!bin.has_level() || !HasRows(bin)) continue;
    if (const int32_t match = index.MatchLevel(bin.level()); match >= 0) {
      pairs.push_back({.current = &bin, .candidate = bins[match]});
    }
  }
  return pairs;
}

std::string DescribeFrequencyChange(const ProfiledFeature& current, absl::string_view value,
                                    double old_fraction, double new_fraction) {
  return absl::StrFormat("it has %s %s in %.0f%% of its training rows instead of %.0f%%",
                         QuoteText(current.feature.name()), value, 100 * new_fraction,
                         100 * old_fraction);
}

std::optional<std::string> FindLevelFrequencyChange(const ProfiledFeature& current,
                                                    const ProfiledFeature& candidate) {
  const std::vector<BinPair> pairs = MatchLevelBins(current, candidate);
  const auto compute_change = [](const BinPair& pair) {
    return std::abs(pair.current->share() - pair.candidate->share());
  };
  double distance = 0;
  for (const BinPair& pair : pairs) distance += compute_change(pair) / 2;
  if (!ExceedsDrift(distance, current.row_count, candidate.row_count, pairs.size())) {
    return std::nullopt;
  }
  const BinPair largest = std::ranges::max(pairs, {}, compute_change);
  return DescribeFrequencyChange(current, "equal to " + QuoteText(largest.current->level()),
                                 largest.current->share(), largest.candidate->share());
}

double GetMissingFraction(const v1::FeatureProfile& profile) {
  const auto bin =
      std::ranges::find(profile.bins(), v1::ProfileBin::VALUE_NOT_SET, &v1::ProfileBin::value_case);
  return bin == profile.bins().end() ? 0 : bin->share();
}

// Frequent missing values that vanish entirely were probably recoded, as to 0 or -1.
std::optional<std::string> FindMissingFrequencyChange(const ProfiledFeature& current,
                                                      const ProfiledFeature& candidate) {
  if (current.profile.bins().empty() || candidate.profile.bins().empty()) return std::nullopt;
  const double old_fraction = GetMissingFraction(current.profile);
  const double new_fraction = GetMissingFraction(candidate.profile);
  const bool vanished =
      new_fraction == 0 && old_fraction > kMaxLostFraction &&
      old_fraction * std::min(current.row_count, candidate.row_count) >= kMinExpectedRowCount;
  if (vanished ||
      ExceedsDrift(std::abs(new_fraction - old_fraction), current.row_count, candidate.row_count)) {
    return DescribeFrequencyChange(current, "missing", old_fraction, new_fraction);
  }
  return std::nullopt;
}

// A bin with the value of the variable that is correlated with the class.
struct ScoredBin {
  const v1::ProfileBin* bin;
  double score;
};

// The sign of the correlation between the score and not being in the good class. 0 if the
// correlation is weak, or within four standard errors of 0.
int ComputeEffectSign(std::span<const ScoredBin> bins, double row_count) {
  constexpr double kMinCorrelation = 0.05;
  double total = 0;
  double mean_score = 0;
  double bad_rate = 0;
  for (const auto& [bin, score] : bins) total += bin->share();
  for (const auto& [bin, score] : bins) {
    mean_score += bin->share() / total * score;
    bad_rate += bin->share() / total * bin->bad_rate();
  }
  double covariance = 0;
  double variance = 0;
  for (const auto& [bin, score] : bins) {
    covariance += bin->share() / total * (score - mean_score) * (bin->bad_rate() - bad_rate);
    variance += bin->share() / total * (score - mean_score) * (score - mean_score);
  }
  const double correlation = covariance / std::sqrt(variance * bad_rate * (1 - bad_rate));
  const double threshold = std::max(kMinCorrelation, 4 / std::sqrt(row_count * total));
  if (!std::isfinite(correlation) || std::abs(correlation) <= threshold) return 0;
  return correlation > 0 ? 1 : -1;
}

// Scores each numeric bin by its mid-rank.
std::vector<ScoredBin> RankNumericBins(const v1::FeatureProfile& profile) {
  std::vector<ScoredBin> bins;
  double fraction_below = 0;
  for (const v1::ProfileBin& bin : profile.bins()) {
    if (!bin.has_median() || !HasRows(bin)) continue;
    bins.push_back({.bin = &bin, .score = fraction_below + bin.share() / 2});
    fraction_below += bin.share();
  }
  return bins;
}

}  // namespace

std::optional<std::string> FindDistributionChange(const ProfiledFeature& current,
                                                  const ProfiledFeature& candidate) {
  if (auto change = FindMissingFrequencyChange(current, candidate)) return change;
  if (current.feature.has_number()) return FindNumericChange(current, candidate);
  if (auto change = FindLostLevels(current, candidate)) return change;
  return FindLevelFrequencyChange(current, candidate);
}

std::optional<std::string> FindEffectReversal(const ProfiledFeature& current,
                                              const ProfiledFeature& candidate) {
  std::vector<ScoredBin> old_bins = RankNumericBins(current.profile);
  std::vector<ScoredBin> new_bins = RankNumericBins(candidate.profile);
  // Levels have no order, so both versions score each by its bad rate in `current`.
  for (const BinPair& pair : MatchLevelBins(current, candidate)) {
    old_bins.push_back({.bin = pair.current, .score = pair.current->bad_rate()});
    new_bins.push_back({.bin = pair.candidate, .score = pair.current->bad_rate()});
  }
  const int old_sign = ComputeEffectSign(old_bins, current.row_count);
  const int new_sign = ComputeEffectSign(new_bins, candidate.row_count);
  if (old_sign * new_sign >= 0) return std::nullopt;
  return absl::StrCat("it reverses the effect of ", QuoteText(current.feature.name()));
}

}  // namespace minrisk
