// Serialization of training rows, for the models that store them.
#pragma once

#include "absl/status/statusor.h"
#include "core/schema/rows.h"
#include "minrisk/v1/density.pb.h"

namespace minrisk {

// InvalidArgument, with the remedy, if a model that keeps `rows` would be too large to store.
absl::Status CheckStorable(const EncodedRows& rows);

v1::StoredRows SerializeRows(const WeightedRows& rows);

// InvalidArgument names the invalid field.
absl::StatusOr<WeightedRows> LoadRows(const v1::StoredRows& serialized,
                                      const FeatureLayout& layout);

}  // namespace minrisk
