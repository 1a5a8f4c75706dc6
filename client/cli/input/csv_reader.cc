#include "client/cli/input/csv_reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "client/cli/base/text.h"
#include "client/cli/input/totals.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/schema/cell.h"

namespace minrisk::cli {
namespace {

constexpr absl::string_view kQuotingHint =
    " Put the cell in quotes and double each quote within it or, if the file's quotes are plain "
    "characters, use --no-quotes.";

}  // namespace

CsvReader::CsvReader(LineReader lines, CsvDialect dialect, bool allows_quotes)
    : lines_(std::move(lines)),
      dialect_(std::move(dialect)),
      splitter_(dialect_.separator, allows_quotes),
      row_line_(dialect_.header_line) {
  saved_row_.AppendCells("");
}

absl::StatusOr<std::unique_ptr<CsvReader>> CsvReader::OpenStream(
    std::unique_ptr<std::istream> input, std::string name, const FileFormat& format,
    std::span<const std::string> expected) {
  ASSIGN_OR_RETURN(LineReader lines,
                   LineReader::OpenStream(std::move(input), std::move(name), format.encoding));
  ASSIGN_OR_RETURN(CsvDialect dialect, DetectCsvDialect(lines, format, expected));
  if (dialect.is_header_inferred)
    PrintDiagnostic(lines.FormatLocation(dialect.header_line) + ": using this line as the header.");
  return std::unique_ptr<CsvReader>(
      new CsvReader(std::move(lines), std::move(dialect), !format.no_quotes));
}

absl::StatusOr<size_t> CsvReader::FindColumn(absl::string_view name) const {
  const std::vector<std::string>& names = header();
  if (const auto exact = std::ranges::find(names, name); exact != names.end()) {
    return exact - names.begin();
  }
  const auto matches_folded = [folded = FoldCase(name)](const std::string& other) {
    return FoldCase(other) == folded;
  };
  const auto match_count = std::ranges::count_if(names, matches_folded);
  if (match_count == 1) return std::ranges::find_if(names, matches_folded) - names.begin();
  if (match_count > 1) {
    return InvalidArgumentError(lines_.name(), ": several columns differ from ", QuoteText(name),
                                " only in letter case. Rename all but one.");
  }
  std::string hint = FormatSpellingHint(name, names);
  if (dialect_.header_line == 0) {
    hint = absl::StrCat(" Its columns are ", QuoteText(names.front()), " to ",
                        QuoteText(names.back()), ". --columns renames them.");
  } else if (hint.empty()) {
    // The presumed header may be an applicant's data, so the error does not quote it.
    hint = absl::StrCat(" Line ", dialect_.header_line, " was read as a header of ",
                        FormatCount(std::ssize(names), "column"), ".", kNoHeaderHint);
  }
  return InvalidArgumentError(lines_.name(), ": there is no column ", QuoteText(name), ".", hint);
}

absl::StatusOr<const CellList*> CsvReader::ReadRow() {
  ASSIGN_OR_RETURN(const CellList* row, ReadNonBlankRow());
  for (bool below_totals = false; row != nullptr && dialect_.width > 1;) {
    if (IsRepeatedHeader(*row)) {
      ++repeated_header_count_;
    } else if (totals_are_rows_ || !LooksLikeTotals(*row, below_totals)) {
      break;
    } else {
      ASSIGN_OR_RETURN(below_totals, SkipTotals(*row));
      row = &saved_row_;
      if (!below_totals) break;
    }
    ASSIGN_OR_RETURN(row, ReadNonBlankRow());
  }
  if (row == nullptr) {
    WarnAboutSkippedRows();
    return nullptr;
  }
  RETURN_IF_ERROR(CheckWidth(*row));
  ++row_count_;
  return row;
}

absl::StatusOr<bool> CsvReader::ReadRecord() {
  record_line_ = lines_.line_count() + 1;
  for (size_t bytes = 0; bytes <= kMaxRowBytes; bytes += line_.size()) {
    ASSIGN_OR_RETURN(const bool has_more, lines_.ReadLine(line_));
    if (!has_more && bytes == 0) return false;
    if (!has_more) {
      return InvalidArgumentError(FormatLocation(record_line_),
                                  ": a quote opens here and never closes.", kQuotingHint);
    }
    const CsvSplitter::SplitResult result = splitter_.SplitLine(line_);
    if (result == CsvSplitter::SplitResult::kComplete) return true;
    if (result == CsvSplitter::SplitResult::kUnexpectedQuote) {
      return InvalidArgumentError(FormatLocation(record_line_), ": unexpected quote inside a cell.",
                                  kQuotingHint);
    }
  }
  return InvalidArgumentError(FormatLocation(record_line_), ": ", kRowTooLong);
}

absl::StatusOr<const CellList*> CsvReader::ReadNonBlankRow() {
  const CellList& record = splitter_.record();
  const bool single_column = dialect_.width == 1;
  while (!has_pending_record_) {
    ASSIGN_OR_RETURN(const bool has_more, ReadRecord());
    if (!has_more) return nullptr;
    has_pending_record_ = !record.is_blank() || (single_column && record.size() == 1);
    if (single_column && !has_pending_record_) ++pending_blank_count_;
    if (!single_column && !has_pending_record_ && record.size() > 0) ++empty_row_count_;
  }
  row_line_ = record_line_ - pending_blank_count_;
  if (pending_blank_count_ > 0) {
    --pending_blank_count_;
    return &saved_row_;
  }
  has_pending_record_ = false;
  return &record;
}

// Returns true if `totals` follows other rows and either is last or has several empty cells.
// Otherwise its label may be a categorical level, and the row remains in saved_row_.
absl::StatusOr<bool> CsvReader::SkipTotals(const CellList& totals) {
  saved_row_ = totals;
  const int64_t line = row_line_;
  ASSIGN_OR_RETURN(const CellList* next, ReadNonBlankRow());
  has_pending_record_ = next != nullptr;
  row_line_ = line;
  size_t empty_cell_count = 0;
  for (size_t i = 0; i < saved_row_.size(); ++i) empty_cell_count += saved_row_[i].empty() ? 1 : 0;
  totals_are_rows_ = row_count_ == 0 || (next != nullptr && empty_cell_count < 2);
  PrintDiagnostic(FormatLocation(line) + (totals_are_rows_
                                              ? ": this looks like totals, but is read as a row."
                                              : ": skipped this row of totals."));
  return !totals_are_rows_;
}

bool CsvReader::IsRepeatedHeader(const CellList& row) const {
  if (row.size() < header().size()) return false;
  for (size_t i = 0; i < header().size(); ++i) {
    if (!absl::EqualsIgnoreCase(row[i], header()[i])) return false;
  }
  return true;
}

absl::Status CsvReader::CheckWidth(const CellList& row) const {
  bool is_valid = row.size() == dialect_.width || row.size() == header().size();
  for (size_t i = header().size(); i < row.size(); ++i) is_valid = is_valid && row[i].empty();
  if (is_valid) return absl::OkStatus();
  const char* const missing_value_hint =
      separator() == ' ' ? "Write a missing value as NA" : "Leave a missing value empty";
  return InvalidArgumentError(FormatLocation(row_line_), ": the row has ",
                              FormatCount(static_cast<int64_t>(row.size()), "cell"),
                              ", but the table has ", FormatCount(std::ssize(header()), "column"),
                              ". ", missing_value_hint, ", put quotes around one that contains ",
                              QuoteText({&dialect_.separator, 1}),
                              ", and delete any line that is not a row.");
}

void CsvReader::WarnAboutSkippedRows() {
  const auto warn_skipped = [&](int64_t& count, absl::string_view reason) {
    if (count == 0) return;
    PrintDiagnostic(
        absl::StrCat(name(), ": skipped ", FormatCount(std::exchange(count, 0), "row"), reason));
  };
  warn_skipped(empty_row_count_, " with every cell empty.");
  warn_skipped(repeated_header_count_, " with the columns' names.");
}

}  // namespace minrisk::cli
