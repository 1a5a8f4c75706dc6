// Row reader for delimited text files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <istream>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/cli/input/csv_dialect.h"
#include "client/cli/input/csv_splitter.h"
#include "client/cli/input/line_reader.h"

namespace minrisk::cli {

// Reads a file in bounded memory. Errors and warnings start with the file name and line number.
class CsvReader {
 public:
  // Detects the separator and the header, which has the `expected` names. See DetectCsvDialect.
  static absl::StatusOr<std::unique_ptr<CsvReader>> OpenStream(
      std::unique_ptr<std::istream> input, std::string name, const FileFormat& format,
      std::span<const std::string> expected);

  // The columns' names. Only the empty name may repeat.
  const std::vector<std::string>& header() const { return dialect_.names; }
  char separator() const { return dialect_.separator; }

  // Returns the index of the column `name`: an exact match, else one that ignores case and spaces.
  absl::StatusOr<size_t> FindColumn(absl::string_view name) const;

  // Returns the next row, or null at the end of the file. The row has a cell per named column and
  // is valid until the next call. Skips repeated headers, totals rows and empty rows with a
  // warning. In a single-column file, empty lines between rows are missing values.
  absl::StatusOr<const CellList*> ReadRow();

  // The line number at which the last row read starts; initially that of the header.
  int64_t line() const { return row_line_; }

  int64_t bytes_read() const { return lines_.bytes_read(); }

  const std::string& name() const { return lines_.name(); }

  // Returns "name:line".
  std::string FormatLocation(int64_t line) const { return lines_.FormatLocation(line); }

 private:
  CsvReader(LineReader lines, CsvDialect dialect, bool allows_quotes);

  absl::StatusOr<bool> ReadRecord();
  absl::StatusOr<const CellList*> ReadNonBlankRow();
  absl::StatusOr<bool> SkipTotals(const CellList& totals);
  bool IsRepeatedHeader(const CellList& row) const;
  absl::Status CheckWidth(const CellList& row) const;
  void WarnAboutSkippedRows();

  LineReader lines_;
  CsvDialect dialect_;
  CsvSplitter splitter_;
  std::string line_;
  int64_t record_line_ = 0;
  int64_t row_line_ = 0;
  int64_t row_count_ = 0;
  int64_t empty_row_count_ = 0;  // Rows such as ",,". Excludes blank lines.
  int64_t repeated_header_count_ = 0;
  int64_t pending_blank_count_ = 0;  // Single-column blank lines to return before the record.
  bool has_pending_record_ = false;
  bool totals_are_rows_ = false;
  CellList saved_row_;  // Storage for a row other than splitter_.record().
};

}  // namespace minrisk::cli
