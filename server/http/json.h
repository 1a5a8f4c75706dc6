// Protobuf's JSON mapping. The library's implementation is slower than the rest of a call combined.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/message.h"

namespace minrisk::server {

inline constexpr int kMaxJsonDepth = 32;

// Parses `text` into `message`, which must be empty. Returns InvalidArgument with the location of
// an unknown or duplicate field, a value of the wrong type, or nesting beyond kMaxJsonDepth.
absl::Status ReadJson(absl::string_view text, google::protobuf::Message& message);

// Estimates the peak memory of the parsed values of `text`.
int64_t EstimateParsedJsonBytes(absl::string_view text);

enum class Int64Format { kQuoted, kUnquoted };

// Returns one line, without a newline. Uses the proto field names, and omits only unset fields that
// have explicit presence. Map keys are sorted.
std::string WriteJson(const google::protobuf::Message& message,
                      Int64Format int64_format = Int64Format::kQuoted);

}  // namespace minrisk::server
