#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <span>
#include <vector>

namespace minrisk {

// SplitMix64: a generator that is cheap to seed, so that each sampled row can have its own stream.
class Random {
 public:
  using result_type = uint64_t;  // NOLINT(readability-identifier-naming): the standard's name.

  Random(uint64_t seed, uint64_t stream) : state_(MixBits(MixBits(seed) + stream)) {}

  static constexpr uint64_t min() { return 0; }
  static constexpr uint64_t max() { return UINT64_MAX; }
  uint64_t operator()() { return MixBits(state_ += 0x9E3779B97F4A7C15U); }

  // Returns a value in [0, 1).
  double DrawUniform() { return static_cast<double>((*this)() >> 11U) * 0x1p-53; }
  double DrawNormal() { return std::normal_distribution<double>()(*this); }

 private:
  static uint64_t MixBits(uint64_t z) {
    z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
    z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
    return z ^ (z >> 31U);
  }

  uint64_t state_;
};

// Samples indices in proportion to weights. Unlike std::discrete_distribution, it is thread-safe.
class WeightedSampler {
 public:
  WeightedSampler() = default;

  // Requires non-negative `weights`, at least one of them above 0.
  explicit WeightedSampler(std::span<const double> weights) : cumulative_weights_(weights.size()) {
    std::partial_sum(weights.begin(), weights.end(), cumulative_weights_.begin());
  }

  // Returns the first index whose cumulative weight exceeds `fraction` of the total.
  size_t FindIndex(double fraction) const {
    return std::upper_bound(cumulative_weights_.begin(), cumulative_weights_.end() - 1,
                            fraction * cumulative_weights_.back()) -
           cumulative_weights_.begin();
  }

  size_t DrawIndex(Random& random) const { return FindIndex(random.DrawUniform()); }

 private:
  std::vector<double> cumulative_weights_;
};

}  // namespace minrisk
