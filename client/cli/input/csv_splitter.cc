#include "client/cli/input/csv_splitter.h"

#include <algorithm>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace minrisk::cli {
namespace {

// Returns true if a cell contains a newline and a tab, which indicates an unmatched quote.
bool HasMergedRows(const CellList& record) {
  for (size_t i = 0; i < record.size(); ++i) {
    if (absl::StrContains(record[i], '\n') && absl::StrContains(record[i], '\t')) return true;
  }
  return false;
}

bool IsSpace(char character) { return character <= ' ' && absl::ascii_isspace(character); }

// These two search from `position`, and stop at the line feed that ends `line`.

size_t SkipSpaces(std::string_view line, size_t position, char separator) {
  while (position + 1 < line.size() && IsSpace(line[position]) &&
         (separator == ' ' || line[position] != separator)) {
    ++position;
  }
  return position;
}

size_t FindSeparator(std::string_view line, size_t position, char separator) {
  return std::min(
      separator == ' ' ? line.find_first_of(" \t", position) : line.find(separator, position),
      line.size() - 1);
}

}  // namespace

void CellList::AppendCells(const CellList& others, size_t count) {
  const size_t first = spans_.size();
  const auto start = static_cast<uint32_t>(bytes_.size());
  spans_.insert(spans_.end(), others.spans_.data(), others.spans_.data() + count);
  for (CellSpan& span : std::span(spans_).subspan(first)) span.first += start;
  bytes_ += others.bytes_;
}

bool CellList::is_blank() const {
  return std::ranges::all_of(spans_, [](const CellSpan& span) { return span.second == 0; });
}

CsvSplitter::SplitResult CsvSplitter::SplitLine(absl::string_view line) {
  // std::string_view::find is inlined, unlike absl::string_view::find.
  const std::string_view text(line.data(), line.size());
  const bool is_continuation = result_ == SplitResult::kInsideQuotes;
  result_ = ParseLine(text, quotes_, is_continuation);
  if (separator_ != '\t') return result_;
  if (!is_continuation && result_ == SplitResult::kUnexpectedQuote) {
    result_ = ParseLine(text, /*allows_quotes=*/false, /*is_inside_quotes=*/false);
  }
  return is_continuation && result_ == SplitResult::kComplete && HasMergedRows(record_)
             ? SplitResult::kUnexpectedQuote
             : result_;
}

size_t CsvSplitter::ReadQuotedText(std::string_view line, size_t position) {
  while (true) {
    const size_t quote = line.find('"', position);
    quoted_cell_ += line.substr(position, quote - position);
    if (quote == std::string_view::npos) return quote;
    if (line[quote + 1] != '"') return quote + 1;
    quoted_cell_ += '"';
    position = quote + 2;
  }
}

CsvSplitter::SplitResult CsvSplitter::ParseLine(std::string_view line, bool allows_quotes,
                                                bool is_inside_quotes) {
  if (!is_inside_quotes) record_.ClearCells();
  const size_t offset = record_.AppendBytes({line.data(), line.size()});
  const size_t line_end = line.size() - 1;
  for (size_t start = 0; start <= line_end;) {
    if (!is_inside_quotes) {
      start = SkipSpaces(line, start, separator_);
      if (start == line_end && (separator_ == ' ' || record_.size() == 0)) break;
      is_inside_quotes = allows_quotes && line[start] == '"';
      quoted_cell_.clear();
      start += is_inside_quotes ? 1 : 0;
    }
    if (is_inside_quotes) start = ReadQuotedText(line, start);
    if (start == std::string_view::npos) return SplitResult::kInsideQuotes;
    const size_t separator_index = FindSeparator(line, start, separator_);
    size_t end = separator_index;
    while (start < end && IsSpace(line[end - 1])) --end;
    if (!std::exchange(is_inside_quotes, false)) {
      record_.AddSpan(offset + start, end - start);
    } else if (start == end) {
      record_.AppendCells(quoted_cell_);
    } else {
      return SplitResult::kUnexpectedQuote;
    }
    start = separator_index + 1;
  }
  return SplitResult::kComplete;
}

}  // namespace minrisk::cli
