#pragma once

#include <cstdint>

#include "core/frame/frame.h"

namespace minrisk {

// Families are compared, and features profiled, on a seeded sample of this many rows.
inline constexpr size_t kMaxValidationRows = 50'000;

// The approximate peak memory that training or evaluation needs for the rows of `chunk`, which
// follow `preceding_row_count` rows. `copy_count` is how often the job holds the frame at once.
// Memory that grows with the number of classes is checked later, through Progress::CheckMemory.
int64_t EstimateTrainingBytes(const Frame& chunk, int64_t preceding_row_count, int64_t copy_count);

}  // namespace minrisk
