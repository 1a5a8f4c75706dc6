#include "core/schema/cell.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "fast_float/fast_float.h"
#include "utf8proc.h"

namespace minrisk {

std::string FoldCase(absl::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isascii)) {
    return absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  }
  // The compatibility form also turns no-break spaces into ones that trimming removes.
  constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE |
                                                           UTF8PROC_COMPAT | UTF8PROC_CASEFOLD);
  utf8proc_uint8_t* folded = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                   static_cast<utf8proc_ssize_t>(text.size()), &folded, kOptions);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(folded, &std::free);
  if (size < 0) return std::string(text);
  return std::string(absl::StripAsciiWhitespace(
      {reinterpret_cast<const char*>(folded), static_cast<size_t>(size)}));
}

bool IsMissingMarker(absl::string_view text) {
  static constexpr std::array<absl::string_view, 7> kMarkers = {"",    "na",   "n/a", "#n/a",
                                                                "nan", "null", "?"};
  text = absl::StripAsciiWhitespace(text);
  return std::ranges::any_of(
      kMarkers, [&](absl::string_view marker) { return absl::EqualsIgnoreCase(text, marker); });
}

std::optional<double> ParseNumber(absl::string_view text) {
  absl::string_view digits = absl::StripAsciiWhitespace(text);
  if (!absl::StartsWith(digits, "+-")) absl::ConsumePrefix(&digits, "+");
  const char* const end = digits.data() + digits.size();
  double value = 0;
  const auto [stop, error] = fast_float::from_chars(digits.data(), end, value);
  if (error != std::errc::invalid_argument && stop == end && !std::isnan(value)) return value;
  if (IsMissingMarker(text)) return std::numeric_limits<double>::quiet_NaN();
  return std::nullopt;
}

}  // namespace minrisk
