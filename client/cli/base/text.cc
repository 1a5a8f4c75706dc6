#include "client/cli/base/text.h"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "utf8proc.h"

namespace minrisk::cli {
namespace {

bool IsTerminalControl(int32_t code) {
  const bool is_bidi_control =
      (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return code < 0 || is_bidi_control || utf8proc_category(code) == UTF8PROC_CATEGORY_CC;
}

void SkipByteOrderMark(std::istream& input) {
  constexpr absl::string_view kMark = "\xEF\xBB\xBF";
  size_t matched = 0;
  while (matched < kMark.size() && input.peek() == static_cast<unsigned char>(kMark[matched])) {
    input.get();
    ++matched;
  }
  if (matched == kMark.size()) return;
  for (; matched > 0; --matched) input.unget();
}

}  // namespace

absl::StatusOr<std::unique_ptr<std::istream>> OpenInput(const std::string& path) {
  std::unique_ptr<std::istream> input = path == "-"
                                            ? std::make_unique<std::istream>(std::cin.rdbuf())
                                            : std::make_unique<std::ifstream>(path);
  SkipByteOrderMark(*input);
  if (input->fail()) return absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", path));
  return input;
}

int64_t GetFileSize(const std::string& path) {
  std::error_code error;
  const auto size = static_cast<int64_t>(std::filesystem::file_size(path, error));
  return error || path == "-" ? 0 : size;
}

std::string EscapeForTerminal(absl::string_view text) {
  std::string printable;
  while (!text.empty()) {
    const auto [bytes, code] = ConsumeCharacter(text);
    printable += IsTerminalControl(code) ? absl::CHexEscape(bytes) : std::string(bytes);
  }
  return printable;
}

size_t ComputeDisplayWidth(absl::string_view text) {
  size_t width = 0;
  while (!text.empty()) width += utf8proc_charwidth(ConsumeCharacter(text).code);
  return width;
}

void PrintDiagnostic(absl::string_view lines) {
  for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
    std::cerr << EscapeForTerminal(line) + "\n";
  }
}

std::string FormatCount(int64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string FormatEnumName(const google::protobuf::EnumValueDescriptor& value) {
  // The name of each enum's zero value is the enum's prefix followed by this suffix.
  constexpr absl::string_view kZeroSuffix = "UNSPECIFIED";
  const size_t prefix = value.type()->value(0)->name().size() - kZeroSuffix.size();
  return absl::AsciiStrToLower(value.name().substr(prefix));
}

std::string FormatEnumName(const google::protobuf::EnumDescriptor* type, int number) {
  const auto* value = type->FindValueByNumber(number);
  return value == nullptr ? "unknown" : FormatEnumName(*value);
}

std::string FormatTime(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixSeconds(time.seconds()),
                          absl::UTCTimeZone());
}

}  // namespace minrisk::cli
