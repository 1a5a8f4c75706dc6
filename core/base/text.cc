#include "core/base/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "utf8proc.h"

namespace minrisk {

Utf8Character ConsumeCharacter(absl::string_view& text) {
  Utf8Character character{.bytes = text.substr(0, 1), .code = text.front()};
  if (!absl::ascii_isascii(text.front())) {
    const utf8proc_ssize_t size = utf8proc_iterate(
        reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &character.code);
    character.bytes = text.substr(0, std::max<utf8proc_ssize_t>(size, 1));
  }
  text.remove_prefix(character.bytes.size());
  return character;
}

bool IsUtf8(absl::string_view text) {
  while (!text.empty()) {
    if (ConsumeCharacter(text).code < 0) return false;
  }
  return true;
}

absl::string_view TrimWhitespace(absl::string_view text) {
  for (size_t size = 0; size != text.size();) {
    size = text.size();
    text = absl::StripAsciiWhitespace(text);
    if (text.empty() || (absl::ascii_isascii(text.front()) && absl::ascii_isascii(text.back()))) {
      break;
    }
    for (const char* space : {"\u00A0", "\u2009", "\u200B", "\u202F", "\u3000"}) {
      text = absl::StripSuffix(absl::StripPrefix(text, space), space);
    }
  }
  return text;
}

std::string FormatNumber(double value) {
  std::array<char, 32> buffer{};
  char* const first = buffer.data();
  char* const last = first + buffer.size();
  // Integers use fixed notation: 100000, not 1e+05.
  const bool is_integer = std::abs(value) < 1e15 && value == std::trunc(value);
  return {first, is_integer ? std::to_chars(first, last, value, std::chars_format::fixed).ptr
                            : std::to_chars(first, last, value).ptr};
}

}  // namespace minrisk
