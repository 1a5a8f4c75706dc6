// Sorting by a numeric key, with Highway's vectorized quicksort.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <span>

namespace minrisk {

// Returns an integer that increases with `value`. -0 and 0 share a key; every NaN has the maximum.
inline uint64_t EncodeSortKey(double value) {
  const auto bits = std::bit_cast<int64_t>(value + 0.0);
  return std::isnan(value) ? UINT64_MAX : bits ^ ((bits >> 63) | INT64_MIN);
}

inline double DecodeSortKey(uint64_t key) {
  const auto bits = static_cast<int64_t>(key);
  return std::bit_cast<double>(bits ^ ((~bits >> 63) | INT64_MIN));
}

struct alignas(16) SortEntry {
  uint64_t item = 0;
  uint64_t key = 0;
};

// Sorts `items` by key, and equal keys by item.
void SortEntries(std::span<SortEntry> items);

}  // namespace minrisk
