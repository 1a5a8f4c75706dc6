#pragma once

#include <cstddef>
#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace minrisk::cli {

// Writes a table, cell by cell and row by row. Nothing is written before FlushBuffer.
class TableWriter {
 public:
  enum class TableFormat : uint8_t {
    kAligned,  // Numbers are rounded and terminal control characters are escaped.
    kCsv,      // Numbers round-trip exactly and spreadsheet formulas are escaped.
  };

  TableWriter(const std::vector<std::string>& header, std::ostream& out, TableFormat format);

  // Writes to standard output: kAligned if it is a terminal, else kCsv.
  explicit TableWriter(const std::vector<std::string>& header);

  TableWriter& AddText(absl::string_view text);
  TableWriter& AddNumber(double value);
  TableWriter& AddInteger(int64_t value);

  // Writes the rows added since the last call, which must be complete.
  absl::Status FlushBuffer();

  // The number of rows flushed successfully, excluding the header.
  int64_t rows_written() const { return rows_written_; }

 private:
  TableWriter& AddCell(absl::string_view cell);
  void AlignCells();

  std::ostream& out_;
  TableFormat format_;
  std::vector<size_t> widths_;
  std::vector<std::string> unaligned_;
  std::string buffer_;
  size_t column_ = 0;
  int64_t rows_added_ = -1;  // Excludes the header.
  int64_t rows_written_ = 0;
};

// Removes the apostrophes that TableFormat::kCsv inserts before formulas. Returns `cell` unchanged
// if TableWriter would not have written it.
std::string UnescapeCsvFormula(absl::string_view cell);

// Flushes `out`. Returns an error if any write to it has failed.
absl::Status FlushOutput(std::ostream& out);

}  // namespace minrisk::cli
