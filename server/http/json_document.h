// Helpers for parsing with simdjson's On-Demand API.
#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "simdjson.h"

namespace minrisk::server {

namespace json = simdjson::ondemand;
using JsonType = json::json_type;

inline absl::string_view ToStringView(std::string_view text) { return {text.data(), text.size()}; }

// Returns the source text of a number or boolean `value`. Throws if it is malformed.
inline absl::string_view GetLiteralText(json::value value) {
  const absl::string_view token = ToStringView(value.raw_json_token());
  if (value.type() == json::json_type::number) {
    value.get_double().value();
  } else {
    value.get_bool().value();
  }
  return absl::StripTrailingAsciiWhitespace(token);
}

// Whether `text` starts with a non-finite literal of Python or JavaScript, which is invalid JSON.
inline bool StartsWithNonFiniteLiteral(absl::string_view text) {
  return absl::StartsWith(text, "NaN") || absl::StartsWith(text, "Infinity") ||
         absl::StartsWith(text, "-Infinity");
}

// Calls `read` on `text`, which must be one JSON object. Converts simdjson's syntax exceptions to
// InvalidArgument with the byte offset. `read` must limit its own recursion depth.
inline absl::Status ReadJsonObject(absl::string_view text,
                                   absl::FunctionRef<absl::Status(json::object)> read) {
  const simdjson::padded_string padded(text.data(), text.size());
  json::parser parser;
  json::document document;
  const auto make_syntax_error = [](absl::string_view position, const char* cause) {
    return InvalidArgumentError("the JSON cannot be read", position, ": ", cause);
  };
  if (const auto error = parser.iterate(padded).get(document)) {
    return make_syntax_error("", simdjson::error_message(error));
  }
  const auto position = [&] {
    const char* cursor = nullptr;
    if (document.current_location().get(cursor) != simdjson::SUCCESS) return std::string();
    return absl::StrCat(", near byte ", cursor - padded.data() + 1);
  };
  try {
    RETURN_IF_ERROR(read(document.get_object()));
  } catch (const simdjson::simdjson_error& error) {
    const char* location = nullptr;
    if (document.current_location().get(location) == simdjson::SUCCESS &&
        StartsWithNonFiniteLiteral(text.substr(location - padded.data()))) {
      return make_syntax_error(
          position(),
          R"(JSON has no NaN or Infinity. Send a finite number, or for a missing value null ("NaN" in a column of numbers).)");
    }
    return make_syntax_error(position(), error.what());
  }
  return position().empty() ? absl::OkStatus()
                            : make_syntax_error(position(), "More text follows the object.");
}

}  // namespace minrisk::server
