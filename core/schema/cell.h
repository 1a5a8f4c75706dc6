// Parses the text of one cell. Training, serving and the CLI all use these rules.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "core/base/text.h"

namespace minrisk {

// Returns `text` trimmed, case-folded and in Unicode composed form, for case-insensitive matching.
std::string FoldCase(absl::string_view text);

// Whether `text` is blank or a common missing-value marker: NA, N/A, #N/A, NaN, null or ?.
bool IsMissingMarker(absl::string_view text);

// Parses `text` in the C locale, ignoring surrounding whitespace. Returns NaN for a missing-value
// marker, infinity for "inf" or an overflow, and nullopt for any other non-numeric text.
std::optional<double> ParseNumber(absl::string_view text);

}  // namespace minrisk
