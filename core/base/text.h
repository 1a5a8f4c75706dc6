// UTF-8 and number formatting, for the core, the server and the CLI.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace minrisk {

struct Utf8Character {
  absl::string_view bytes;
  int32_t code = 0;  // Negative for a byte that is not valid UTF-8.
};

// Removes and returns the first character of `text`, which must not be empty.
Utf8Character ConsumeCharacter(absl::string_view& text);

bool IsUtf8(absl::string_view text);

// Returns `text` without leading and trailing whitespace, including no-break and zero-width spaces.
absl::string_view TrimWhitespace(absl::string_view text);

// Returns the shortest text that parses to `value`.
std::string FormatNumber(double value);

}  // namespace minrisk
