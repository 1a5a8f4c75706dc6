// Detection of a file's separator and header.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/input/line_reader.h"

namespace minrisk::cli {

// File format options from the command line.
struct FileFormat {
  std::string encoding{};              // Empty for UTF-8.
  std::vector<std::string> columns{};  // Names. Implies no header, unless header_line is set.
  bool no_header = false;              // The columns are column_1, column_2 and so on.
  int header_line = 0;                 // 1-based, or 0 to detect it.
  bool no_quotes = false;
};

struct CsvDialect {
  char separator = ',';
  std::vector<std::string> names;   // Only the empty name may repeat.
  int64_t header_line = 0;          // 0 if there is none.
  bool is_header_inferred = false;  // If true, a warning reports header_line.
  size_t width = 0;                 // Cells per row. Any beyond `names` are empty.
};

inline constexpr absl::string_view kNoHeaderHint =
    " If the file has no header, name its columns with --columns A,B,C, or number them with "
    "--no-header.";

// Detects the dialect from the first lines and advances `lines` past the header: the line with the
// most `expected` names or, if none has any, the first that is not a title. Returns an error if
// that line looks like a data row.
absl::StatusOr<CsvDialect> DetectCsvDialect(LineReader& lines, const FileFormat& format,
                                            std::span<const std::string> expected);

}  // namespace minrisk::cli
