#include "client/cli/output/table_writer.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "client/cli/base/text.h"
#include "core/schema/cell.h"

namespace minrisk::cli {
namespace {

// Returns true if a spreadsheet would evaluate `text` as a formula. False for a number such as -1.
bool IsFormula(absl::string_view text) {
  if (text.empty() || absl::ascii_isalnum(text.front())) return false;
  const std::string folded =
      FoldCase(text);  // Strips leading spaces and normalizes full-width signs.
  const size_t first = folded.find_first_not_of('"');
  if (first == std::string::npos || !absl::StrContains("=+-@", folded[first])) return false;
  const std::optional<double> number = ParseNumber(text);
  return !number || !std::isfinite(*number);
}

// Inserts an apostrophe before each formula in `text`. A spreadsheet that expects a non-comma
// separator ignores the quoting, so a formula can also start after that separator or a newline.
std::string EscapeCsvFormula(absl::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(";\t\r\n"), text.size());
    absl::StrAppend(&escaped, IsFormula(escaped.empty() ? text : text.substr(0, end)) ? "'" : "",
                    text.substr(0, end + 1));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return escaped;
}

}  // namespace

TableWriter::TableWriter(const std::vector<std::string>& header, std::ostream& out,
                         TableFormat format)
    : out_(out), format_(format), widths_(header.size()) {
  for (const std::string& name : header) AddText(name);
}

TableWriter::TableWriter(const std::vector<std::string>& header)
    : TableWriter(header, std::cout,
                  isatty(STDOUT_FILENO) == 1 ? TableFormat::kAligned : TableFormat::kCsv) {}

TableWriter& TableWriter::AddText(absl::string_view text) {
  if (format_ == TableFormat::kAligned) return AddCell(EscapeForTerminal(text));
  if (!IsFormula(text) && text.find_first_of(",;\t\"\r\n") == absl::string_view::npos) {
    return AddCell(text);
  }
  return AddCell(
      absl::StrCat("\"", absl::StrReplaceAll(EscapeCsvFormula(text), {{"\"", "\"\""}}), "\""));
}

TableWriter& TableWriter::AddNumber(double value) {
  return AddCell(format_ == TableFormat::kAligned ? absl::StrCat(value) : FormatNumber(value));
}

TableWriter& TableWriter::AddInteger(int64_t value) {
  return AddCell(absl::AlphaNum(value).Piece());
}

TableWriter& TableWriter::AddCell(absl::string_view cell) {
  const bool ends_row = column_ + 1 == widths_.size();
  if (format_ == TableFormat::kAligned) {
    widths_[column_] = std::max(widths_[column_], ComputeDisplayWidth(cell));
    unaligned_.emplace_back(cell);
  } else {
    buffer_.append(cell.data(), cell.size()).push_back(ends_row ? '\n' : ',');
  }
  column_ = ends_row ? 0 : column_ + 1;
  if (ends_row) ++rows_added_;
  return *this;
}

void TableWriter::AlignCells() {
  for (auto cell = unaligned_.begin(); cell != unaligned_.end();) {
    std::string line;
    for (const size_t width : widths_) {
      line.append(*cell).append(width - ComputeDisplayWidth(*cell) + 2, ' ');
      ++cell;
    }
    absl::StrAppend(&buffer_, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  unaligned_.clear();
}

absl::Status TableWriter::FlushBuffer() {
  AlignCells();
  absl::Status status = FlushOutput(out_ << buffer_);
  buffer_.clear();
  if (status.ok()) rows_written_ = rows_added_;
  return status;
}

std::string UnescapeCsvFormula(absl::string_view cell) {
  if (!absl::StrContains(cell, '\'')) return std::string(cell);
  const std::string text = absl::StrReplaceAll(
      absl::StripPrefix(cell, "'"), {{";'", ";"}, {"\t'", "\t"}, {"\r'", "\r"}, {"\n'", "\n"}});
  return EscapeCsvFormula(text) == cell ? text : std::string(cell);
}

absl::Status FlushOutput(std::ostream& out) {
  if (out.flush()) return absl::OkStatus();
  return absl::ErrnoToStatus(errno == 0 ? EIO : errno, "cannot write the output");
}

}  // namespace minrisk::cli
