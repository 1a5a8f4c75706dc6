#include "server/base/json_text.h"

#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"

namespace minrisk::server {

std::string QuoteJsonString(absl::string_view text) {
  std::string json = "\"";
  while (!text.empty()) {
    const auto [bytes, code] = ConsumeCharacter(text);
    const char first = bytes.front();
    if (code < 0) {
      json += "\\ufffd";
    } else if (absl::ascii_iscntrl(first)) {
      absl::StrAppend(&json, "\\u", absl::Hex(first, absl::kZeroPad4));
    } else {
      if (first == '"' || first == '\\') json += '\\';
      json.append(bytes.data(), bytes.size());
    }
  }
  json += '"';
  return json;
}

void AppendJsonNumber(double number, std::string& json) {
  if (std::isnan(number)) {
    json += R"("NaN")";
  } else if (std::isinf(number)) {
    json += number > 0 ? R"("Infinity")" : R"("-Infinity")";
  } else {
    std::array<char, 32> text;
    // Otherwise a large number may be written as an integer that parsers do not accept as a double.
    const auto format = std::chars_format::general;
    const auto result = std::abs(number) < 1e15
                            ? std::to_chars(text.begin(), text.end(), number)
                            : std::to_chars(text.begin(), text.end(), number, format);
    json.append(text.begin(), result.ptr);
  }
}

}  // namespace minrisk::server
