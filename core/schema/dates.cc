#include "core/schema/dates.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"

namespace minrisk {
namespace {

// ParseDate replaces every separator with a hyphen before it applies these formats.
constexpr std::array kDateFormats = {"%E4Y-%m-%d", "%d-%m-%E4Y", "%m-%d-%E4Y", "%d-%m-%y",
                                     "%m-%d-%y",   "%d-%b-%E4Y", "%d-%b-%y",   "%b-%d-%E4Y",
                                     "%E4Y-%m",    "%m-%E4Y",    "%b-%E4Y",    "%b-%y"};
constexpr std::array kTimeFormats = {"",
                                     "-%H:%M",
                                     "-%H:%M:%E*S",
                                     "T%H:%M",
                                     "T%H:%M:%E*S",
                                     "T%H:%M:%E*S%Ez",
                                     "-%H:%M:%E*S%Ez",
                                     "-%I:%M-%p",
                                     "-%I:%M:%S-%p"};

std::optional<double> ParseDate(const std::string& text, const char* date_format) {
  // Rejects codes such as 1.2.3, and the words that Abseil parses as infinite times.
  if (text.size() < 6 || std::ranges::none_of(text, absl::ascii_isdigit)) return std::nullopt;
  // A period after the first colon starts the fractional seconds, so it is not replaced.
  const size_t colon = std::min(text.find(':'), text.size());
  const std::string normalized =
      absl::StrReplaceAll(text.substr(0, colon),
                          {{"/", "-"}, {".", "-"}, {", ", "-"}, {" ", "-"}}) +
      absl::StrReplaceAll(text.substr(colon), {{" ", "-"}});
  for (const char* time_format : kTimeFormats) {
    absl::Time time;
    if (absl::ParseTime(absl::StrCat(date_format, time_format), normalized, &time, nullptr)) {
      return absl::ToDoubleSeconds(time - absl::UnixEpoch());
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::vector<double>> ParseDates(std::span<const std::string> texts) {
  std::vector<std::vector<double>> interpretations;
  for (const char* date_format : kDateFormats) {
    std::vector<double> times;
    for (const std::string& text : texts) {
      const std::optional<double> time = ParseDate(text, date_format);
      if (!time) break;
      times.push_back(*time);
    }
    if (times.size() == texts.size() && !std::ranges::contains(interpretations, times)) {
      interpretations.push_back(std::move(times));
    }
  }
  return interpretations;
}

}  // namespace minrisk
