#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/models/generative/density.h"
#include "minrisk/v1/density.pb.h"

namespace minrisk {

// A bag-of-words model of one text column. With p_w for word w, a text has the probability
//
//   multinomial:  the product of p_w over its words, repeats included, given its length
//   presence:     the product of p_w over the words that it has, and of 1 - p_w over the others
//
// Scoring takes time in proportion to the text, not to the vocabulary.
class BagOfWords final : public Density {
 public:
  static absl::StatusOr<BagOfWords> LoadFromProto(const v1::Words& serialized,
                                                  const FeatureLayout& layout);

  struct Smoothing {
    double seen = 0;    // Added to each word's count.
    double unseen = 0;  // For presence, added to the count of texts without it.
  };

  static v1::Words FitDensity(const TextColumn& column, std::span<const double> weights,
                              int vocabulary, bool presence, Smoothing smoothing);

  void AddLogDensity(const RowBlock& rows, double* out) const override;
  void DrawRow(Random& random, DrawnRow& row) const override;

 private:
  double ComputePresenceLogProbability(std::span<const int32_t> words) const;

  bool presence_ = false;
  double mean_length_ = 0;
  // log p_w, or for presence the log-odds.
  std::vector<double> terms_;
  // For presence: the log-probability that all words with p_w < 1 are absent.
  double log_all_absent_ = 0;
  size_t certain_words_ = 0;
  WeightedSampler word_sampler_;
};

}  // namespace minrisk
