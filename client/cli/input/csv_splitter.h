// Splits lines into cells.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace minrisk::cli {

// A list of strings stored in one buffer of less than 4 GiB.
class CellList {
 public:
  void AppendCells(absl::string_view text) { AddSpan(AppendBytes(text), text.size()); }
  // Appends the first `count` cells of `others`.
  void AppendCells(const CellList& others, size_t count);
  // Copies `bytes` into the buffer and returns their offset, for AddSpan.
  size_t AppendBytes(absl::string_view bytes) {
    bytes_.append(bytes.data(), bytes.size());
    return bytes_.size() - bytes.size();
  }
  void AddSpan(size_t offset, size_t size) { spans_.emplace_back(offset, size); }
  void ClearCells() {
    bytes_.clear();
    spans_.clear();
  }

  size_t size() const { return spans_.size(); }
  size_t memory_bytes() const { return bytes_.size() + (spans_.size() * sizeof(CellSpan)); }
  bool is_blank() const;
  absl::string_view operator[](size_t i) const {
    return {bytes_.data() + spans_[i].first, spans_[i].second};
  }

 private:
  using CellSpan = std::pair<uint32_t, uint32_t>;  // Offset and size in bytes_.

  std::string bytes_;
  std::vector<CellSpan> spans_;
};

// Splits lines at a separator and trims the cells. The separator ' ' matches any run of spaces and
// tabs.
//
// A cell that begins with a quote must follow RFC 4180 strictly, since an unmatched quote could
// silently merge rows. Tab-separated files often have no quoting, so in those a line with invalid
// quoting is parsed literally.
class CsvSplitter {
 public:
  enum class SplitResult : uint8_t { kComplete, kInsideQuotes, kUnexpectedQuote };

  // If `quotes` is false, a quote is a literal character.
  CsvSplitter(char separator, bool quotes) : separator_(separator), quotes_(quotes) {}

  // Continues a record that is inside quotes, or else starts one. `line` ends with a line feed.
  SplitResult SplitLine(absl::string_view line);

  // The current record, which has no cells for a blank line.
  const CellList& record() const { return record_; }

 private:
  SplitResult ParseLine(std::string_view line, bool allows_quotes, bool is_inside_quotes);
  // Appends to quoted_cell_ from `position` on. Returns the position after the closing quote, or
  // npos if the line has none.
  size_t ReadQuotedText(std::string_view line, size_t position);

  char separator_;
  bool quotes_;
  std::string quoted_cell_;
  CellList record_;
  SplitResult result_ = SplitResult::kComplete;
};

}  // namespace minrisk::cli
