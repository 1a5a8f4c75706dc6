// Parses numbers in spreadsheet formats: 1,234.5 or 1.234,5 or 1 234,5, without a unit or as in
// $1,234, 13800 EUR, 12.5% and (300).
#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace minrisk {

enum class DecimalMark : uint8_t { kPoint, kComma };

// As ParseNumber, but with `mark` as the decimal separator. The other mark, a space or an
// apostrophe may separate digit groups. Parentheses or a trailing minus make a number negative. A
// unit is dropped, so 12.5% is 12.5. "$ -" is 0.
std::optional<double> ParseLocaleNumber(absl::string_view text, DecimalMark mark);

// Whether `text` parses as a non-missing number with either decimal mark.
bool IsLocaleNumber(absl::string_view text);

// Returns the currency or percent sign before or after the digits in `text`. Empty if it has none.
absl::string_view ExtractUnit(absl::string_view text);

}  // namespace minrisk
