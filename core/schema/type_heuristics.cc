#include "core/schema/type_heuristics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/kernels/elementwise.h"
#include "core/schema/cell.h"
#include "core/schema/dates.h"
#include "core/schema/identifiers.h"
#include "core/schema/quantiles.h"

namespace minrisk {
namespace {

// With fewer values than this, a pattern can occur by chance.
constexpr size_t kMinPatternValueCount = 30;

// Whether `text` contains a year and a day number, as a date does in any locale.
bool HasYearAndDay(absl::string_view text) {
  bool year = false;
  bool day = false;
  while (!text.empty()) {
    const size_t digits = std::ranges::find_if_not(text, absl::ascii_isdigit) - text.begin();
    year = year || (digits == 4 && (absl::StartsWith(text, "19") || absl::StartsWith(text, "20")));
    day = day || digits == 1 || digits == 2;
    text.remove_prefix(std::max<size_t>(digits, 1));
  }
  return year && day;
}

// Whether `text` is a day and a month. Without the month's name it could be a range or a fraction,
// so it matches only if `has_many_levels`.
bool IsDayAndMonth(absl::string_view text, bool has_many_levels) {
  const bool named = std::ranges::any_of(text, absl::ascii_isalpha);
  const bool numbered = has_many_levels && !std::ranges::all_of(text, absl::ascii_isdigit);
  if (std::ranges::none_of(text, absl::ascii_isdigit) || (!named && !numbered)) return false;
  const std::string in_leap_year = absl::StrCat(absl::StripSuffix(text, "."), "-2024");
  return !ParseDates({&in_leap_year, 1}).empty();
}

bool IsQuantityName(std::span<const std::string> words) {
  static constexpr std::array kWords = {
      "amount", "amt",   "income", "salary",    "wage",    "balance",  "price", "value",  "limit",
      "total",  "count", "cost",   "principal", "revenue", "turnover", "debt",  "assets", "sales"};
  return absl::c_find_first_of(words, kWords) != words.end();
}

bool IsPersonalNumberName(std::span<const std::string> words) {
  static constexpr std::array kWords = {"phone", "telephone", "tel", "mobile", "fax", "passport"};
  return absl::c_find_first_of(words, kWords) != words.end();
}

// How strongly a column's name suggests that its numbers are dates.
enum class DateHint : uint8_t { kNegative, kNone, kWeak, kStrong };

DateHint GetDateHint(std::span<const std::string> words) {
  static constexpr std::array kDates = {"date",  "dt",        "dob",      "birthdate",
                                        "datum", "timestamp", "datetime", "fecha"};
  static constexpr std::array kPeriods = {"day", "month", "period", "vintage"};
  if (words.empty()) return DateHint::kNone;
  // As in paid_to_date.
  if (std::ranges::contains(words, "to") || std::ranges::contains(words, "per")) {
    return DateHint::kNegative;
  }
  const std::string& last = words.back();
  if (IsQuantityName(words)) {
    return std::ranges::contains(kDates, last) ? DateHint::kWeak
                                               : DateHint::kNegative;  // As in value_date.
  }
  if (last == "on" || last == "at" || absl::c_find_first_of(words, kDates) != words.end()) {
    return DateHint::kStrong;
  }
  return std::ranges::contains(kPeriods, last) ? DateHint::kWeak : DateHint::kNone;
}

bool IsIntegerValued(double value) { return value == std::trunc(value); }

// Matches YYYYMM, such as 202401.
bool IsMonthInDigits(double value) {
  const double month = std::fmod(value, 100);
  return value >= 190001 && value <= 209912 && IsIntegerValued(value) && month >= 1 && month <= 12;
}

// Matches YYYYMMDD, such as 20240131.
bool IsDayInDigits(double value) {
  const double day = std::fmod(value, 100);
  return day >= 1 && day <= 31 && IsIntegerValued(day) && IsMonthInDigits(std::trunc(value / 100));
}

bool IsRecentSpreadsheetDay(double value) {
  return value >= 36526 && value <= 51136 && IsIntegerValued(value);  // 2000 to 2040.
}

// Matches a spreadsheet serial date (1920 to 2100), or Unix seconds or milliseconds (2001 to 2096).
bool IsPlausibleTimestamp(double value) {
  return (value >= 7306 && value <= 73051) || (value >= 1e9 && value <= 4e9) ||
         (value >= 1e12 && value <= 4e12) || IsMonthInDigits(value) || IsDayInDigits(value);
}

constexpr absl::string_view kNumerals = "0123456789.,- ";

absl::string_view GetNumberSuffix(absl::string_view text) {
  const size_t end = text.find_first_not_of(kNumerals);
  return end == 0 || end == absl::string_view::npos ? "" : text.substr(end);
}

absl::string_view GetNumberPrefix(absl::string_view text) {
  const size_t last = text.find_last_not_of(kNumerals);
  return last + 1 == text.size() ? "" : text.substr(0, last + 1);
}

// Whether `text` has a separator between a digit and three more digits, which is rare in codes.
bool HasThousandsSeparator(absl::string_view text) {
  std::string shape = absl::StrReplaceAll(text, {{".", ","}});
  std::ranges::replace_if(shape, absl::ascii_isdigit, '0');
  return absl::StrContains(shape, "0,000");
}

// Returns the index of the level that represents the integer or boolean in `level` as digits only.
std::optional<size_t> FindIntegerEquivalent(
    const std::string& level, const absl::flat_hash_map<std::string, size_t>& by_word) {
  const std::string word = FoldCase(level);
  absl::string_view plain = word;
  if (word == "true" || word == "false") {
    plain = word == "true" ? "1" : "0";
  } else if (!absl::ConsumeSuffix(&plain, ".0") && !absl::ConsumeSuffix(&plain, ".00")) {
    return std::nullopt;
  }
  const auto equivalent = by_word.find(plain);
  return equivalent == by_word.end() ? std::nullopt : std::optional(equivalent->second);
}

}  // namespace

bool AreDates(std::span<const std::string> levels) {
  constexpr size_t kLevelsSampled = 100;
  const bool has_many_levels = levels.size() >= kMinPatternValueCount;
  size_t sampled_count = 0;
  size_t dates = 0;
  for (size_t i = 0; i < levels.size(); i += 1 + (levels.size() / kLevelsSampled)) {
    ++sampled_count;
    if ((has_many_levels && HasYearAndDay(levels[i])) ||
        IsDayAndMonth(levels[i], has_many_levels) || !ParseDates(levels.subspan(i, 1)).empty()) {
      ++dates;
    }
  }
  return 4 * dates > 3 * sampled_count;
}

absl::string_view FindCommonUnit(std::span<const std::string> levels) {
  const auto find_common_affix =
      [&](absl::string_view (*affix)(absl::string_view)) -> absl::string_view {
    const absl::string_view first = levels.empty() ? "" : affix(levels.front());
    const auto has_affix = [&](const std::string& level) { return affix(level) == first; };
    return !first.empty() && std::ranges::all_of(levels, has_affix) ? first : "";
  };
  const absl::string_view before = find_common_affix(GetNumberPrefix);
  return !before.empty() && std::ranges::any_of(levels, HasThousandsSeparator)
             ? before
             : find_common_affix(GetNumberSuffix);
}

std::optional<std::pair<size_t, size_t>> FindNearDuplicates(std::span<const std::string> levels) {
  // Does not strip + - * or a leading period, which distinguish grades and numbers.
  absl::flat_hash_map<std::string, size_t> by_word;
  for (size_t i = 0; i < levels.size(); ++i) {
    std::string word = FoldCase(levels[i]);
    word.erase(word.find_last_not_of(".,;:!'\" ") + 1);
    word.erase(0, word.find_first_not_of("'\" "));
    const auto [entry, added] = by_word.try_emplace(word, i);
    if (added || word.empty()) continue;
    const size_t other = entry->second;
    return levels[other].size() <= levels[i].size() ? std::pair(other, i) : std::pair(i, other);
  }
  std::vector<std::pair<size_t, size_t>> equivalents;
  for (size_t i = 0; i < levels.size(); ++i) {
    if (const auto equivalent = FindIntegerEquivalent(levels[i], by_word))
      equivalents.emplace_back(*equivalent, i);
  }
  // With many levels, a single such pair may be two distinct codes.
  const size_t min_pair_count = levels.size() == 3 ? 1 : 2;
  return equivalents.size() >= min_pair_count ? std::optional(equivalents.front()) : std::nullopt;
}

bool AreDateNumbers(absl::string_view name, std::span<const double> values) {
  const auto all_are = [&](bool (*predicate)(double)) {
    return std::ranges::all_of(values, [&](double x) { return std::isnan(x) || predicate(x); });
  };
  const DateHint hint = GetDateHint(SplitColumnName(name));
  if (hint == DateHint::kNegative) return false;
  if (hint == DateHint::kStrong) return all_are(IsPlausibleTimestamp);
  const bool days = all_are(IsRecentSpreadsheetDay) || all_are(IsDayInDigits);
  if (hint == DateHint::kWeak) return days || all_are(IsMonthInDigits);
  return days && CountDistinctIntegers(values) >= kMinPatternValueCount;
}

bool AreLongCodes(absl::string_view name, std::span<const double> values) {
  constexpr double kMinRange = 1e6;  // A smaller range indicates a quantity with an offset.
  const std::vector<std::string> words = SplitColumnName(name);
  const bool personal = IsPersonalNumberName(words);
  const double min_value = personal ? 1e6 : 1e8;
  if (IsQuantityName(words) || !HasValueOutside(values, -min_value, min_value)) return false;
  // Leading zeros are lost, and some rows have a placeholder, so only 75% of the values must match.
  std::map<int, std::vector<double>> by_length;
  size_t present_count = 0;
  size_t round_count = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    if (!IsIntegerValued(value) || value >= 1e16) return false;
    ++present_count;
    if (value < min_value) continue;
    if (std::fmod(value, 100) == 0) ++round_count;
    by_length[personal ? 0 : static_cast<int>(std::log10(value))].push_back(value);
  }
  if (2 * round_count > present_count || AreDateNumbers(name, values)) return false;
  return std::ranges::any_of(by_length, [&](const auto& entry) {
    const auto [low, high] = FindMinMax(entry.second);
    return 4 * entry.second.size() >= 3 * present_count && high - low >= kMinRange &&
           CountDistinctIntegers(entry.second) >= kMinPatternValueCount;
  });
}

bool AreConsecutive(std::span<const double> values) {
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  size_t present_count = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    if (!IsIntegerValued(value)) return false;
    low = std::min(low, value);
    high = std::max(high, value);
    ++present_count;
  }
  return present_count >= kMinPatternValueCount &&
         high - low + 1 == static_cast<double>(present_count) &&
         CountDistinctIntegers(values) == present_count;
}

size_t CountDistinctIntegers(std::span<const double> values) {
  absl::flat_hash_set<double> distinct_values;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    if (!IsIntegerValued(value)) return 0;
    distinct_values.insert(value);
  }
  return distinct_values.size();
}

}  // namespace minrisk
