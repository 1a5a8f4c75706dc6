#include "core/training/summary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/kernels/elementwise.h"
#include "openssl/evp.h"
#include "tbb/parallel_for.h"

namespace minrisk {
namespace {

constexpr size_t kMaxProfileBands = 16;
constexpr size_t kMaxProfileLevels = 30;

// A value is novel once it is twice as far outside the range as the nearest quartile is inside, or
// further if few rows set the range.
constexpr double kRangeMarginFactor = 2;
constexpr double kSmallSampleRowCount = 30;

class Sha256 {
 public:
  using Digest = std::array<unsigned char, 32>;

  Sha256() { EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr); }

  void UpdateDigest(const auto& cells) {
    EVP_DigestUpdate(context_.get(), cells.data(), cells.size() * sizeof(cells[0]));
  }

  Digest FinishDigest() {
    Digest digest{};
    EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr);
    return digest;
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(),
                                                                   &EVP_MD_CTX_free};
};

Sha256::Digest HashNumbers(std::span<const double> cells) {
  Sha256 hash;
  std::array<double, kBlockRows> canonical;
  for (size_t first = 0; first < cells.size(); first += kBlockRows) {
    std::span<const double> block =
        cells.subspan(first, std::min(kBlockRows, cells.size() - first));
    if (!AreAllValuesFinite(block)) {
      // NaN has many bit patterns.
      std::ranges::transform(block, canonical.begin(),
                             [](double x) { return std::isnan(x) ? kUnknownNumber : x; });
      block = std::span(canonical).first(block.size());
    }
    hash.UpdateDigest(block);
  }
  return hash.FinishDigest();
}

}  // namespace

std::string HashTrainingData(const TrainingTable& training_table) {
  const TrainingSet& sample = training_table.training_set;
  // Each numeric column has a separate digest, so that columns are hashed in parallel.
  std::vector<Sha256::Digest> numbers(sample.layout.numeric_count);
  tbb::parallel_for(size_t{0}, numbers.size(), [&](size_t j) {
    numbers[j] = HashNumbers({sample.rows.numbers[j], sample.size()});
  });
  v1::Model names;
  names.mutable_classes()->Add(training_table.classes.begin(), training_table.classes.end());
  *names.mutable_features() = training_table.features;
  Sha256 hash;
  hash.UpdateDigest(names.SerializeAsString());
  hash.UpdateDigest(sample.labels);
  hash.UpdateDigest(sample.weights);
  hash.UpdateDigest(numbers);
  for (size_t j = 0; j < sample.rows.categories.count(); ++j) {
    hash.UpdateDigest(std::span(sample.rows.categories[j], sample.size()));
  }
  for (const auto& [corpus, texts] : sample.rows.texts) {
    hash.UpdateDigest(texts);
    for (const int32_t text : texts) {
      if (text != kUnknownLevel) hash.UpdateDigest((*corpus)[text]);
    }
  }
  const Sha256::Digest digest = hash.FinishDigest();
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

v1::Range ComputeFeatureRange(size_t column, const TrainingSet& sample,
                              std::span<const WeightedValue> weighted_values, double unit_weight) {
  const auto [low, high] = FindMinMax({sample.rows.numbers[column], sample.size()});
  const double margin_factor =
      kRangeMarginFactor * (1 + kSmallSampleRowCount * unit_weight /
                                    std::max(SumValueWeights(weighted_values), unit_weight));
  // A point mass at a bound, such as 0, does not indicate the distance to the next value.
  std::span<const WeightedValue> inner = weighted_values;
  if (!inner.empty() && inner.front().value == low) inner = inner.subspan(1);
  if (!inner.empty() && inner.back().value == high) inner = inner.first(inner.size() - 1);
  v1::Range range;
  range.set_low(low);
  range.set_high(high);
  range.set_reach_below(margin_factor *
                        ((inner.empty() ? high : ComputeWeightedQuantile(inner, 0.25)) - low));
  range.set_reach_above(margin_factor *
                        (high - (inner.empty() ? low : ComputeWeightedQuantile(inner, 0.75))));
  return range;
}

void ExcludeFractions(v1::Range& range) {
  if (range.low() <= 0) return;
  const double min_value = std::min(range.low() / 2, 2 * range.high() / 100);
  range.set_reach_below(std::min(range.reach_below(), range.low() - min_value));
}

v1::Range EncodeRange(const v1::Range& range, const NumberMap& map) {
  std::array bounds = {range.low() - range.reach_below(), range.low(), range.high(),
                       range.high() + range.reach_above()};
  map.EncodeValues(bounds, bounds.data());
  v1::Range encoded;
  encoded.set_low(bounds[1]);
  encoded.set_high(bounds[2]);
  // Values a few bits apart can round to one.
  encoded.set_reach_below(std::max(bounds[1] - bounds[0], std::numeric_limits<double>::min()));
  encoded.set_reach_above(std::max(bounds[3] - bounds[2], std::numeric_limits<double>::min()));
  return encoded;
}

v1::FeatureProfile ComputeFeatureProfile(const v1::Feature& feature, size_t index,
                                         const TrainingSet& sample,
                                         std::span<const WeightedValue> weighted_values,
                                         size_t good_class) {
  v1::FeatureProfile profile;
  profile.set_name(feature.name());
  if (feature.has_text()) return profile;
  const FeatureLayout::Feature& columns = sample.layout.features[index];
  std::vector<v1::ProfileBin> bins;
  const std::vector<QuantileBin> bands = ComputeQuantileBins(weighted_values, kMaxProfileBands);
  for (const QuantileBin& band : bands) {
    v1::ProfileBin& bin = bins.emplace_back();
    bin.set_median(band.median);
    bin.set_low(band.low);
    bin.set_high(band.high);
  }
  for (const std::string& level : feature.category().levels()) bins.emplace_back().set_level(level);

  const size_t missing_bin = bins.size();
  const auto find_bin = [&](size_t row) {
    if (feature.has_number()) {
      const double value = sample.rows.numbers[columns.numeric_index][row];
      return std::isnan(value) ? missing_bin : FindQuantileBin(bands, value);
    }
    const int32_t level = sample.rows.categories[columns.categorical_index][row];
    return level == kUnknownLevel ? missing_bin : static_cast<size_t>(level);
  };
  bins.emplace_back();
  std::vector<double> weights(bins.size());
  std::vector<double> bad_weights(bins.size());
  for (size_t row = 0; row < sample.size(); ++row) {
    const size_t bin = find_bin(row);
    weights[bin] += sample.weights[row];
    if (std::cmp_not_equal(sample.labels[row], good_class)) bad_weights[bin] += sample.weights[row];
  }
  const double total = sample.total_weight();
  for (size_t bin = 0; bin < bins.size(); ++bin) {
    bins[bin].set_share(weights[bin] / total);
    if (weights[bin] > 0) bins[bin].set_bad_rate(bad_weights[bin] / weights[bin]);
  }
  if (feature.has_category()) {
    std::ranges::stable_sort(bins.begin(), bins.end() - 1, std::greater(), &v1::ProfileBin::share);
    if (missing_bin > kMaxProfileLevels)
      bins.erase(bins.begin() + kMaxProfileLevels, bins.end() - 1);
  }

  for (v1::ProfileBin& bin : bins) {
    if (bin.share() > 0) *profile.add_bins() = std::move(bin);
  }
  return profile;
}

}  // namespace minrisk
