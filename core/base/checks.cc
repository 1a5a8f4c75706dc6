#include "core/base/checks.h"

#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"

namespace minrisk {

absl::Status CheckCount(absl::string_view field, size_t count, size_t expected) {
  if (count == expected) return absl::OkStatus();
  return InvalidArgumentError(field, " has ", count, " entries, and needs ", expected, ".");
}

absl::Status CheckFinite(absl::string_view field, std::span<const double> values, size_t count) {
  RETURN_IF_ERROR(CheckCount(field, values.size(), count));
  for (size_t i = 0; i < count; ++i) {
    if (!std::isfinite(values[i]))
      return InvalidArgumentError(field, "[", i, "] must be a finite number.");
  }
  return absl::OkStatus();
}

absl::Status CheckPositive(absl::string_view field, std::span<const double> values, size_t count) {
  RETURN_IF_ERROR(CheckFinite(field, values, count));
  for (size_t i = 0; i < count; ++i) {
    if (values[i] <= 0 || !std::isnormal(values[i])) {
      return InvalidArgumentError(field, "[", i, "] is ", values[i], ", and must be above 0.");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckProbabilities(absl::string_view field, std::span<const double> values,
                                size_t count) {
  RETURN_IF_ERROR(CheckFinite(field, values, count));
  double sum = 0;
  for (size_t i = 0; i < count; ++i) {
    if (values[i] < 0)
      return InvalidArgumentError(field, "[", i, "] is negative, and must be a probability.");
    sum += values[i];
  }
  if (std::abs(sum - 1) > 1e-6)
    return InvalidArgumentError(field, " sum to ", sum, ", and must sum to 1.");
  return absl::OkStatus();
}

absl::Status CheckNames(absl::string_view field, std::span<const std::string> names) {
  absl::flat_hash_set<absl::string_view> seen;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty() || names[i].size() > kMaxNameBytes) {
      return InvalidArgumentError(field, "[", i, "] needs a name of 1 to ", kMaxNameBytes,
                                  " bytes.");
    }
    if (!seen.insert(names[i]).second) {
      return InvalidArgumentError(field, " has ", QuoteText(names[i]),
                                  " twice. Rename or remove one.");
    }
  }
  return absl::OkStatus();
}

}  // namespace minrisk
