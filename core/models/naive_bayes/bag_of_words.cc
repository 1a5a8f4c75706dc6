#include "core/models/naive_bayes/bag_of_words.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/infinity.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"

namespace minrisk {
namespace {

constexpr double kMaxMeanLength = 1e6;

bool IsRepeat(std::span<const int32_t> words, size_t index) {
  return index > 0 && words[index] == words[index - 1];
}

}  // namespace

absl::StatusOr<BagOfWords> BagOfWords::LoadFromProto(const v1::Words& serialized,
                                                     const FeatureLayout& layout) {
  if (layout.vocabulary_sizes.size() != 1 || layout.numeric_count > 0 ||
      !layout.level_counts.empty()) {
    return InvalidArgumentError("it requires exactly one text column.");
  }
  const std::span<const double> probabilities = AsSpan(serialized.probabilities());
  const auto check = serialized.presence() ? CheckFinite : CheckProbabilities;
  RETURN_IF_ERROR(check("probabilities", probabilities, layout.vocabulary_sizes[0]));
  BagOfWords bag;
  bag.presence_ = serialized.presence();
  bag.mean_length_ = serialized.mean_length();
  if (std::isnan(bag.mean_length_) || bag.mean_length_ < 0 || bag.mean_length_ > kMaxMeanLength) {
    return InvalidArgumentError("mean_length must be from 0 to ", kMaxMeanLength, ".");
  }
  if (!bag.presence_) bag.word_sampler_ = WeightedSampler(probabilities);
  for (const double p : probabilities) {
    if (bag.presence_ && (p < 0 || p > 1))
      return InvalidArgumentError("probabilities must be from 0 to 1.");
    const double log_absent = bag.presence_ ? std::log1p(-p) : 0;
    bag.terms_.push_back(std::log(p) - log_absent);
    if (log_absent == -kInfinity) {
      ++bag.certain_words_;
    } else {
      bag.log_all_absent_ += log_absent;
    }
  }
  return bag;
}

v1::Words BagOfWords::FitDensity(const TextColumn& column, std::span<const double> weights,
                                 int vocabulary, bool presence, Smoothing smoothing) {
  std::vector<double> counts(vocabulary);
  double texts = 0;
  double length = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (column.texts[i] == kUnknownLevel) continue;
    const std::span<const int32_t> words = (*column.corpus)[column.texts[i]];
    texts += weights[i];
    length += weights[i] * static_cast<double>(words.size());
    for (size_t index = 0; index < words.size(); ++index) {
      if (!presence || !IsRepeat(words, index)) counts[words[index]] += weights[i];
    }
  }
  const double total =
      presence ? texts + smoothing.seen + smoothing.unseen : length + smoothing.seen * vocabulary;
  v1::Words serialized;
  serialized.set_presence(presence);
  if (texts > 0) serialized.set_mean_length(std::min(kMaxMeanLength, length / texts));
  std::ranges::transform(
      counts, ResizeField(*serialized.mutable_probabilities(), vocabulary).begin(),
      [&](double count) {
        return total > 0 ? std::min(1.0, (count + smoothing.seen) / total) : 1.0 / vocabulary;
      });
  return serialized;
}

double BagOfWords::ComputePresenceLogProbability(std::span<const int32_t> words) const {
  double sum = log_all_absent_;
  size_t certain = 0;
  for (size_t index = 0; index < words.size(); ++index) {
    if (IsRepeat(words, index)) continue;
    if (terms_[words[index]] == kInfinity) {
      ++certain;
    } else {
      sum += terms_[words[index]];
    }
  }
  return certain == certain_words_ ? sum : -kInfinity;
}

void BagOfWords::AddLogDensity(const RowBlock& rows, double* out) const {
  const auto& [corpus, texts] = rows.texts[0];
  for (size_t i = 0; i < rows.size(); ++i) {
    if (texts[rows.first + i] == kUnknownLevel) continue;
    const std::span<const int32_t> words = (*corpus)[texts[rows.first + i]];
    if (presence_) {
      out[i] += ComputePresenceLogProbability(words);
    } else {
      for (const int32_t word : words) out[i] += terms_[word];
    }
  }
}

void BagOfWords::DrawRow(Random& random, DrawnRow& row) const {
  std::vector<int32_t>& words = row.texts.emplace_back();
  if (presence_) {
    for (size_t word = 0; word < terms_.size(); ++word) {
      if (random.DrawUniform() * (1 + std::exp(-terms_[word])) < 1)
        words.push_back(static_cast<int32_t>(word));
    }
    return;
  }
  // The length is Poisson: the arrivals, at a rate of 1, within the mean length.
  std::exponential_distribution<double> interarrival;
  for (double time = interarrival(random); time < mean_length_;) {
    words.push_back(static_cast<int32_t>(word_sampler_.DrawIndex(random)));
    time += interarrival(random);
  }
}

}  // namespace minrisk
