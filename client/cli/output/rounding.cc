#include "client/cli/output/rounding.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"

namespace minrisk::cli {
namespace {

constexpr int kExactDigits = std::numeric_limits<double>::max_digits10;

bool RoundsToZero(double value, int decimals) {
  return std::abs(value) * std::pow(10, decimals) <= 0.5;
}

}  // namespace

std::string FormatFixed(double value, int decimals) {
  return absl::StrFormat("%.*f", decimals, RoundsToZero(value, decimals) ? 0.0 : value);
}

std::string FormatSigned(double value, int decimals) {
  return (value > 0 && !RoundsToZero(value, decimals) ? "+" : "") + FormatFixed(value, decimals);
}

std::string FormatPercent(double fraction) { return FormatFixed(100 * fraction, 1) + "%"; }

std::string FormatSignificant(double value, int digits) {
  if (value == 0) return "0";
  const double integer_digits = std::log10(std::abs(value));
  const bool as_integer = integer_digits >= digits - 1 && integer_digits < kExactDigits;
  return as_integer ? FormatFixed(value, 0) : absl::StrFormat("%.*g", digits, value);
}

std::vector<std::string> FormatDistinctValues(std::span<const double> values, int digits) {
  std::vector<std::string> formatted(values.size());
  for (; digits <= kExactDigits; ++digits) {
    std::ranges::transform(values, formatted.begin(),
                           [&](double x) { return FormatSignificant(x, digits); });
    if (std::ranges::adjacent_find(formatted) == formatted.end()) break;
  }
  return formatted;
}

}  // namespace minrisk::cli
