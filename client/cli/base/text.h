// File input and terminal text formatting.
#pragma once

#include <cstddef>
#include <cstdint>
#include <istream>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/text.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/timestamp.pb.h"

namespace minrisk::cli {

// Opens `path`, or standard input for "-", and skips any byte-order mark.
absl::StatusOr<std::unique_ptr<std::istream>> OpenInput(const std::string& path);

// Returns the size in bytes, or 0 for standard input, a pipe or an unreadable file.
int64_t GetFileSize(const std::string& path);

// Hex-escapes invalid UTF-8, bidirectional controls and control characters, including newlines.
std::string EscapeForTerminal(absl::string_view text);

// Returns the width in terminal columns of `text`, which must already be escaped.
size_t ComputeDisplayWidth(absl::string_view text);

// Writes `lines` to standard error, each escaped with EscapeForTerminal.
void PrintDiagnostic(absl::string_view lines);

// Returns `count` with `noun` pluralized: "1 row", "2 rows".
std::string FormatCount(int64_t count, absl::string_view noun);

// Returns the lower-case name without its prefix: "running" for JOB_STATE_RUNNING.
std::string FormatEnumName(const google::protobuf::EnumValueDescriptor& value);
// Returns "unknown" if `type` has no value with that `number`.
std::string FormatEnumName(const google::protobuf::EnumDescriptor* type, int number);

// Formats `time` as RFC 3339 in UTC: "2030-01-31T09:30:00Z".
std::string FormatTime(const google::protobuf::Timestamp& time);

}  // namespace minrisk::cli
