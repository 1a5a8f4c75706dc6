#include "core/schema/locale_numbers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/text.h"
#include "core/schema/cell.h"
#include "core/schema/units.h"
#include "utf8proc.h"

namespace minrisk {
namespace {

// Moves the leading digits of `text` to the end of `out`, and returns their count.
size_t MoveDigits(absl::string_view& text, std::string& out) {
  const size_t count = std::ranges::find_if_not(text, absl::ascii_isdigit) - text.begin();
  out.append(text.data(), count);
  text.remove_prefix(count);
  return count;
}

bool ConsumeThousandsSeparator(absl::string_view& text, DecimalMark mark) {
  const auto separators = {
      mark == DecimalMark::kPoint ? "," : ".", " ", "\u00A0", "\u2009", "\u202F", "'", "\u2019"};
  return std::ranges::any_of(
      separators, [&](const char* separator) { return absl::ConsumePrefix(&text, separator); });
}

// Removes a minus sign or enclosing parentheses from `text`, and returns whether it had either.
bool ConsumeMinus(absl::string_view& text) {
  if (absl::StartsWith(text, "(") && absl::ConsumeSuffix(&text, ")")) {
    text = TrimWhitespace(text.substr(1));
    return true;
  }
  return absl::ConsumePrefix(&text, "-") || absl::ConsumePrefix(&text, "\u2212") ||
         absl::ConsumePrefix(&text, "\u2013") || absl::ConsumeSuffix(&text, "-");
}

// The first currency or percent sign in `text`. Empty if there is none.
absl::string_view FindUnitSign(absl::string_view text) {
  while (!text.empty()) {
    const auto [bytes, code] = ConsumeCharacter(text);
    if (code == '%' || utf8proc_category(code) == UTF8PROC_CATEGORY_SC) return bytes;
  }
  return {};
}

// Returns the currency in `affix`, the text before or after a number's digits. Letters must be
// separated by a space, so that a code such as CAD123 remains text.
absl::string_view FindUnit(absl::string_view affix) {
  if (affix.size() < 2) return FindUnitSign(affix);
  for (const auto& [currency, sign] : ListCurrencies()) {
    const size_t start = affix.find(currency);
    if (start != absl::string_view::npos && (affix != currency || currency.back() == '$')) {
      return affix.substr(start, currency.size());
    }
  }
  return FindUnitSign(affix);
}

// A spreadsheet's accounting format shows 0 as a dash next to the currency sign.
bool IsAccountingZero(absl::string_view text) {
  text = TrimWhitespace(text);
  if (!absl::ConsumePrefix(&text, "-") && !absl::ConsumeSuffix(&text, "-")) return false;
  text = TrimWhitespace(text);
  return !text.empty() && text != kPercent && text == FindUnitSign(text);
}

std::optional<double> ParseUnitlessNumber(absl::string_view text, DecimalMark mark) {
  if (mark == DecimalMark::kPoint || !absl::StrContains(text, '.')) {
    if (const std::optional<double> normalized = ParseNumber(text)) return normalized;
  }
  text = TrimWhitespace(text);
  if (text.empty()) return ParseNumber(text);
  // Strips the two escapes that stop a spreadsheet from reformatting a number: ="300" and '300.
  if (absl::StartsWith(text, "=\"") && absl::ConsumeSuffix(&text, "\""))
    absl::ConsumePrefix(&text, "=\"");
  absl::ConsumePrefix(&text, "'");
  const bool negative = ConsumeMinus(text);
  if (!negative) absl::ConsumePrefix(&text, "+");
  std::string normalized = negative ? "-" : "";

  const bool leading_zero = absl::StartsWith(text, "0");
  if (const size_t digits = MoveDigits(text, normalized);
      digits >= 1 && digits <= 3 && !leading_zero) {
    while (ConsumeThousandsSeparator(text, mark)) {
      const size_t group = MoveDigits(text, normalized);
      const bool lakhs = group == 2 && mark == DecimalMark::kPoint && absl::StartsWith(text, ",");
      if (group != 3 && !lakhs) return std::nullopt;  // Indian grouping: 12,34,567.
    }
  }
  if (absl::ConsumePrefix(&text, mark == DecimalMark::kPoint ? "." : ",")) {
    normalized += '.';
    MoveDigits(text, normalized);
  }
  if (!text.empty() && absl::ascii_tolower(text.front()) != 'e') return std::nullopt;
  if (normalized.empty()) return std::nullopt;
  return ParseNumber(normalized.append(text.data(), text.size()));
}

}  // namespace

absl::string_view ExtractUnit(absl::string_view text) {
  if (text.empty() || (absl::ascii_isdigit(text.front()) && absl::ascii_isdigit(text.back()))) {
    return {};
  }
  const size_t first = std::ranges::find_if(text, absl::ascii_isdigit) - text.begin();
  if (first == text.size()) return {};
  size_t end = text.size();
  while (!absl::ascii_isdigit(text[end - 1])) --end;
  const absl::string_view before = FindUnit(text.substr(0, first));
  return before.empty() ? FindUnit(text.substr(end)) : before;
}

std::optional<double> ParseLocaleNumber(absl::string_view text, DecimalMark mark) {
  if (const std::optional<double> unitless = ParseUnitlessNumber(text, mark)) return unitless;
  const absl::string_view unit = ExtractUnit(text);
  if (unit.empty()) return IsAccountingZero(text) ? std::optional(0.0) : std::nullopt;
  const size_t start = unit.data() - text.data();
  return ParseUnitlessNumber(absl::StrCat(TrimWhitespace(text.substr(0, start)),
                                          TrimWhitespace(text.substr(start + unit.size()))),
                             mark);
}

bool IsLocaleNumber(absl::string_view text) {
  return std::ranges::any_of(std::array{DecimalMark::kPoint, DecimalMark::kComma}, [&](auto mark) {
    return !std::isnan(ParseLocaleNumber(text, mark).value_or(NAN));
  });
}

}  // namespace minrisk
