// Weighted order statistics of a column. NaN cells are ignored.
#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace minrisk {

// Returns the minimum and maximum of `cells`, or NaN for both if there is no non-NaN cell.
std::pair<double, double> FindMinMax(std::span<const double> cells);

// A value, and the total weight of the cells that equal it.
struct WeightedValue {
  double value = 0;
  double weight = 0;
};

// Returns the distinct values of `cells`, ascending, each with its total weight.
std::vector<WeightedValue> SumWeightsByValue(const double* cells, std::span<const double> weights);

double SumValueWeights(std::span<const WeightedValue> values);

// Returns the first of the non-empty `values` at which the cumulative weight reaches `fraction`.
double ComputeWeightedQuantile(std::span<const WeightedValue> values, double fraction);

// A closed interval of values.
struct QuantileBin {
  double low = 0;
  double median = 0;
  double high = 0;
  double weight = 0;
};

// Returns at most `count` ascending bins of about equal weight, or one per value if that is fewer.
std::vector<QuantileBin> ComputeQuantileBins(std::span<const WeightedValue> values, size_t count);

// Returns the index of the bin that contains `value`, one of the values that `bins` was built from.
size_t FindQuantileBin(std::span<const QuantileBin> bins, double value);

}  // namespace minrisk
