#pragma once

#include <cstddef>

#include "core/schema/rows.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

// An upper estimate of the heap memory of Model::Load(serialized), whose layout is `layout`. It can
// be far above the serialized size, because of padding, lookup tables and factorizations.
size_t EstimateModelBytes(const v1::Model& serialized, const FeatureLayout& layout);

}  // namespace minrisk
