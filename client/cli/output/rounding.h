// Number formatting for display.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace minrisk::cli {

// Returns "0.250" for (0.25, 3). A `value` that rounds to zero has no sign.
std::string FormatFixed(double value, int decimals);

// Like FormatFixed, with a plus sign if `value` is positive.
std::string FormatSigned(double value, int decimals);

// Returns "12.5%" for 0.125.
std::string FormatPercent(double fraction);

// Rounds `value` to `digits` significant digits, but keeps all integer digits: "0.0123", "12345".
std::string FormatSignificant(double value, int digits = 4);

// Applies FormatSignificant to ascending `values`, increasing `digits` until the results differ.
std::vector<std::string> FormatDistinctValues(std::span<const double> values, int digits);

}  // namespace minrisk::cli
