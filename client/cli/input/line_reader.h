// Decodes a byte stream and splits it into lines.
#pragma once

#include <iconv.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <istream>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace minrisk::cli {

inline constexpr size_t kMaxRowBytes = 1 << 20;
inline constexpr absl::string_view kRowTooLong =
    "the row is over the limit of 1 MiB. Is a closing quote missing?";
inline constexpr absl::string_view kNotUtf8 =
    "is not UTF-8 text. Name the file's encoding: --encoding utf-16 for Excel's \"Unicode text\", "
    "or one such as --encoding windows-1252 for its plain CSV. Save a workbook (.xlsx) as CSV, and "
    "unpack an archive (.gz, .zip).";

// Reads lines, normalizing each line ending to a line feed and removing any byte-order mark.
class LineReader {
 public:
  // `encoding` is an iconv encoding name, or empty for UTF-8. Errors start with `name`.
  static absl::StatusOr<LineReader> OpenStream(std::unique_ptr<std::istream> input,
                                               std::string name, const std::string& encoding);

  // Returns false at the end of the file.
  absl::StatusOr<bool> ReadLine(std::string& line);

  // Returns the next `count` lines without consuming them; fewer at EOF or if they are very long.
  absl::StatusOr<const std::deque<std::string>*> PeekLines(size_t count);

  // The number of lines returned by ReadLine.
  int64_t line_count() const { return lines_read_ - std::ssize(lookahead_); }

  // The number of input bytes consumed, including read-ahead.
  int64_t bytes_read() const { return bytes_read_; }

  const std::string& name() const { return name_; }

  // Returns "name:line".
  std::string FormatLocation(int64_t line) const;

 private:
  absl::StatusOr<bool> ReadInputLine(std::string& line);
  absl::Status FillBuffer();
  absl::Status DecodeBuffer();

  std::unique_ptr<std::istream> input_;
  std::string name_;
  std::unique_ptr<void, int (*)(iconv_t)> decoder_{nullptr, iconv_close};
  std::string undecoded_;  // Leading bytes of a character that spans two blocks.
  std::string buffer_;
  size_t position_ = 0;  // Index into buffer_.
  bool after_carriage_return_ = false;
  int64_t lines_read_ = 0;
  int64_t bytes_read_ = 0;
  std::deque<std::string> lookahead_;
};

}  // namespace minrisk::cli
