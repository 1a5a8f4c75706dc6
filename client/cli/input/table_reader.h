// Converts the rows of a file to v1::Table chunks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cli/input/csv_reader.h"
#include "client/cli/input/totals.h"
#include "core/schema/locale_numbers.h"
#include "core/schema/units.h"
#include "minrisk/v1/model.pb.h"
#include "minrisk/v1/table.pb.h"

namespace minrisk::cli {

struct InputFile {
  std::string path;  // "-" is standard input.
  FileFormat format;
  std::optional<DecimalMark> decimal_mark;
};

// Opens `file` at its header, which has the `expected` names.
absl::StatusOr<std::unique_ptr<CsvReader>> OpenCsv(const InputFile& file,
                                                   std::span<const std::string> expected);

// Specifies how to read one column of a file.
struct ColumnPlan {
  enum class ColumnKind : uint8_t {
    kText,      // Sent as raw text.
    kNumeric,   // A non-numeric cell is sent as text, for the server to report.
    kInferred,  // Numeric if most cells are, unless that would lose an identifier's digits.
    kNameOnly,  // Only its name is sent.
  };
  std::string name;  // In the output tables.
  size_t index = 0;  // In the input file.
  ColumnKind kind = ColumnKind::kText;

  // From the training data, so that even a single row is parsed consistently with it:
  std::set<std::string> numeric_levels{};  // Levels such as 0.5, which a file may write as 0,5.
  ColumnScale scale{};
};

// Opens `file` and sets each plan's index. The first `distinct_count` must match distinct columns.
absl::StatusOr<std::unique_ptr<CsvReader>> OpenColumns(const InputFile& file,
                                                       std::span<ColumnPlan> plans,
                                                       size_t distinct_count);

// Returns the plan for `feature` of `model`. The caller sets the index.
ColumnPlan PlanFeature(const v1::Model& model, const v1::Feature& feature);

// Reads a file in chunks of bounded size.
//
// Unless `decimal_mark` is set, it is inferred per column (1,5 or 1,234.5). A column with only
// ambiguous values such as 1,234 uses the mark of the other columns. If those are inconclusive too,
// that is an error, except that 1.234 in a comma-separated file only causes a warning. Currency and
// percent signs are stripped, so two different units in a column are an error, as is a scale that
// differs from the plan's.
class TableReader {
 public:
  TableReader(std::unique_ptr<CsvReader> csv, std::span<const ColumnPlan> plans,
              std::optional<DecimalMark> decimal_mark);

  // Returns the next chunk, with a column per plan and row_offset set, omitting a final totals row.
  // At EOF, returns nullopt and warns about columns with decimal commas or percentages.
  absl::StatusOr<std::optional<v1::Table>> ReadChunk();

  int64_t rows_read() const { return row_offset_; }
  int64_t bytes_read() const { return csv_->bytes_read(); }

  // The unit detected so far in each column that has one.
  std::map<std::string, std::string> units() const;

  // Returns `status` with "file:line" prepended to each of its cell errors.
  absl::Status AddLineLocations(const absl::Status& status) const;

  // Frees the line numbers that AddLineLocations needs for the first `count` rows.
  void DiscardLineNumbers(int64_t count);

 private:
  struct ColumnState {
    ColumnPlan plan;
    std::optional<DecimalMark> mark;  // Constant once set.
    std::string unit;                 // Currency or percent sign; persists across chunks.
    bool numeric = false;
    bool is_scale_checked = false;  // Whether the scale in `unit` was checked against the plan's.
    // State of the current chunk:
    v1::Numbers plain_numbers;  // Values parsed by the fast path, up to its first failure.
    CellList cells;             // Raw values, unless the fast path parsed all of them.
    std::optional<size_t> ambiguous_index;  // First cell whose value depends on the mark.
  };

  absl::StatusOr<int64_t> ReadCells();
  static bool TryParsePlainNumber(absl::string_view cell, ColumnState& column);
  static void InferColumnType(ColumnState& column);
  absl::Status ResolveDecimalMarks();
  absl::Status ResolveUnit(ColumnState& column) const;
  absl::Status CheckPercentages(const ColumnState& column) const;
  absl::Status CheckScale(ColumnState& column, const v1::Column& encoded) const;
  void WarnAboutNumberFormats() const;
  absl::Status EncodeColumn(const ColumnState& column, v1::Column& out) const;
  absl::Status EncodeTexts(const ColumnState& column, v1::Texts& out) const;
  absl::Status MakeCellError(const ColumnState& column, size_t cell,
                             absl::string_view reason) const;
  int64_t GetLineNumber(int64_t row) const;

  std::unique_ptr<CsvReader> csv_;
  std::vector<ColumnState> columns_;
  CellList chunk_;  // In row-major order.
  ColumnSums sums_;
  int64_t row_offset_ = 0;
  // Maps 1-based row numbers to line numbers, only for rows not directly below the previous row.
  std::map<int64_t, int64_t> line_of_row_;
};

}  // namespace minrisk::cli
