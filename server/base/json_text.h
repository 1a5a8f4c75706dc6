#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace minrisk::server {

// Returns `text` as a quoted JSON string. Each invalid UTF-8 byte becomes U+FFFD.
std::string QuoteJsonString(absl::string_view text);

// Appends the shortest JSON that round-trips `number`. "NaN", "Infinity", "-Infinity" are strings.
void AppendJsonNumber(double number, std::string& json);

}  // namespace minrisk::server
