// Selects the smallest of many values, for nearest-neighbor search. The arrays need no padding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace minrisk {

// Writes the ascending indices of the `values` that are at most `limit`, and returns their count.
// `indices` must have capacity for values.size() elements.
size_t FindIndicesUpTo(std::span<const double> values, double limit, uint32_t* indices);

// Returns a limit such that the `values` up to it have a total weight of `weight` or, typically,
// slightly more. Infinite if the total of `weights` is less. Requires finite `values`.
double FindLimitForWeight(std::span<const double> values, const double* weights, double weight);

}  // namespace minrisk
