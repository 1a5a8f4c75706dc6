// Summary statistics of a version's training rows.
#pragma once

#include <span>
#include <string>

#include "core/schema/quantiles.h"
#include "core/schema/training_table.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

// See v1::TrainingSummary::data_hash.
std::string HashTrainingData(const TrainingTable& training_table);

// The range of numeric column `column` of `sample`. `weighted_values` may come from a subsample in
// which one row has weight `unit_weight`.
v1::Range ComputeFeatureRange(size_t column, const TrainingSet& sample,
                              std::span<const WeightedValue> weighted_values, double unit_weight);

// Narrows the range of a percentage, so that 0.125 sent for 12.5 is novel where training had no
// value near it.
void ExcludeFractions(v1::Range& range);

// The same range in the units of `map`.
v1::Range EncodeRange(const v1::Range& range, const NumberMap& map);

// The distribution of feature `index` in `sample`, which is in original units. A numeric feature
// requires `weighted_values`.
v1::FeatureProfile ComputeFeatureProfile(const v1::Feature& feature, size_t index,
                                         const TrainingSet& sample,
                                         std::span<const WeightedValue> weighted_values,
                                         size_t good_class);

}  // namespace minrisk
