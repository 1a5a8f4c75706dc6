// Validates the fields of a serialized model. Each error starts with the name of the field.
#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace minrisk {

inline constexpr size_t kMaxNameBytes = 1000;

absl::Status CheckCount(absl::string_view field, size_t count, size_t expected);

// Requires exactly `count` finite numbers.
absl::Status CheckFinite(absl::string_view field, std::span<const double> values, size_t count);

// Requires exactly `count` finite numbers above 0.
absl::Status CheckPositive(absl::string_view field, std::span<const double> values, size_t count);

// Requires exactly `count` non-negative numbers that sum to 1 within 1e-6.
absl::Status CheckProbabilities(absl::string_view field, std::span<const double> values,
                                size_t count);

// Requires `names` to be unique, non-empty and at most kMaxNameBytes long.
absl::Status CheckNames(absl::string_view field, std::span<const std::string> names);

}  // namespace minrisk
