#include "client/cli/input/csv_dialect.h"

#include <algorithm>
#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "client/cli/base/text.h"
#include "client/cli/input/csv_splitter.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/schema/cell.h"
#include "core/schema/locale_numbers.h"

namespace minrisk::cli {
namespace {

constexpr size_t kMaxSampledLines = 100;
constexpr size_t kMaxSearchedRecords = 30;

using NameSet = absl::flat_hash_set<std::string>;  // Normalized with Fold.

struct SampledRecord {
  std::vector<std::string> cells;
  size_t first_line = 0;  // 0-based index into the sampled lines.
  size_t end_line = 0;
};

// The non-empty sampled lines, split at one candidate separator.
struct CandidateSplit {
  char separator = ',';
  std::vector<SampledRecord> records;
  size_t modal_width = 0;
  size_t modal_count = 0;  // Number of records with modal_width cells.
};

struct HeaderMatch {
  const CandidateSplit* split = nullptr;
  size_t index = 0;
  size_t matches = 0;  // Number of expected names matched.
};

CandidateSplit SplitLines(const std::deque<std::string>& lines, char separator,
                          bool allows_quotes) {
  CandidateSplit split;
  split.separator = separator;
  CsvSplitter splitter(separator, allows_quotes);
  std::map<size_t, size_t> count_by_width;
  for (size_t first = 0, end = 1; end <= lines.size(); ++end) {
    const CsvSplitter::SplitResult result = splitter.SplitLine(lines[end - 1]);
    if (result == CsvSplitter::SplitResult::kInsideQuotes && end < lines.size()) continue;
    SampledRecord record{.cells = {}, .first_line = std::exchange(first, end), .end_line = end};
    const CellList& cells = splitter.record();
    if (result != CsvSplitter::SplitResult::kComplete) {
      record.cells = {lines[record.first_line]};
    } else if (!cells.is_blank()) {
      for (size_t i = 0; i < cells.size(); ++i) record.cells.emplace_back(TrimWhitespace(cells[i]));
    } else {
      continue;
    }
    if (const size_t count = ++count_by_width[record.cells.size()]; count > split.modal_count) {
      split.modal_count = count;
      split.modal_width = record.cells.size();
    }
    split.records.push_back(std::move(record));
  }
  return split;
}

// Returns the record with the most `expected` names among the first `max_records` of each split.
HeaderMatch FindHeaderByNames(std::span<const CandidateSplit> splits, const NameSet& expected,
                              size_t max_records) {
  HeaderMatch best;
  std::tuple<size_t, bool, size_t, size_t> best_rank;
  for (const CandidateSplit& split : splits) {
    for (size_t i = 0; i < std::min(max_records, split.records.size()); ++i) {
      const std::vector<std::string>& cells = split.records[i].cells;
      const bool splits_at_spaces = split.separator == ' ';
      // Spaces also occur in names and titles, so they separate only if no other separator occurs.
      if (splits_at_spaces && std::ranges::any_of(cells, [](const std::string& cell) {
            return cell.find_first_of(",;|") != std::string::npos;
          })) {
        continue;
      }
      NameSet matches;
      for (const std::string& cell : cells) {
        if (std::string name = FoldCase(cell); expected.contains(name))
          matches.insert(std::move(name));
      }
      const std::tuple rank(matches.size(), !splits_at_spaces, cells.size(), split.modal_count);
      if (matches.empty() || rank <= best_rank) continue;
      best_rank = rank;
      best = {.split = &split, .index = i, .matches = matches.size()};
    }
  }
  return best;
}

// Returns the split with the most uniform record width, preferring a nonzero `expected_width`.
const CandidateSplit& SelectMostRegularSplit(std::span<const CandidateSplit> splits,
                                             size_t expected_width) {
  return *std::ranges::max_element(splits, {}, [&](const CandidateSplit& split) {
    const bool splits_at_spaces = split.separator == ' ';
    const bool has_columns =
        split.modal_width > 1 && (!splits_at_spaces || split.modal_count == split.records.size());
    // Commas and spaces rank lower in a tie, since they also occur inside numbers and text.
    return std::tuple(split.modal_width == expected_width, has_columns, split.modal_count,
                      !splits_at_spaces, has_columns && split.separator != ',');
  });
}

// Returns the index of the first record that is not a title (a single cell above a wider table).
size_t SkipTitles(const CandidateSplit& split) {
  const auto is_title = [&](const SampledRecord& record) {
    const size_t non_empty_count = record.cells.size() - std::ranges::count(record.cells, "");
    return non_empty_count == 1 &&
           (split.modal_width > 2 || record.cells.size() < split.modal_width ||
            FoldCase(record.cells.front()) == "sep=");
  };
  const auto first = std::ranges::find_if_not(split.records, is_title);
  return first == split.records.end() ? 0 : first - split.records.begin();
}

enum class RecordKind : uint8_t { kHeader, kAmbiguous, kRow };

// The first record is a header if a cell is non-numeric in a mostly numeric column, or is an
// `expected` name that does not recur in its column. Otherwise a numeric or recurring cell
// indicates a data row.
RecordKind ClassifyFirstRecord(std::span<const SampledRecord> records, const NameSet& expected) {
  const std::vector<std::string>& first = records.front().cells;
  RecordKind record_kind = RecordKind::kAmbiguous;
  for (size_t j = 0; j < first.size(); ++j) {
    if (IsMissingMarker(first[j])) continue;
    size_t numeric_count = 0;
    size_t non_numeric_count = 0;
    bool is_data_value = IsLocaleNumber(first[j]);
    for (const SampledRecord& row : records.subspan(1)) {
      if (j >= row.cells.size() || IsMissingMarker(row.cells[j])) continue;
      if (first.size() > 1 && row.cells == first) continue;  // A header may be repeated.
      ++(IsLocaleNumber(row.cells[j]) ? numeric_count : non_numeric_count);
      is_data_value = is_data_value || row.cells[j] == first[j];
    }
    if (is_data_value) {
      record_kind = RecordKind::kRow;
    } else if (numeric_count > non_numeric_count || expected.contains(FoldCase(first[j]))) {
      return RecordKind::kHeader;
    }
  }
  return record_kind;
}

// Sets `dialect.width`, allowing trailing separators in the header or in all `rows`. One row is
// inconclusive: an unquoted 1,000 followed by a missing value looks the same.
void InferRowWidth(std::span<const SampledRecord> rows, CsvDialect& dialect) {
  std::vector<std::string>& names = dialect.names;
  dialect.width = names.size();
  if (rows.empty()) return;
  const size_t width = rows.front().cells.size();
  const auto is_empty_from = [](std::span<const std::string> cells, size_t start) {
    return std::ranges::all_of(cells.subspan(std::min(start, cells.size())), &std::string::empty);
  };
  const bool is_uniform = std::ranges::all_of(rows, [&](const SampledRecord& row) {
    return row.cells.size() == width && is_empty_from(row.cells, names.size());
  });
  const bool is_conclusive = width < names.size() || rows.size() > 1;
  if (!is_uniform || !is_conclusive || !is_empty_from(names, width)) return;
  dialect.width = width;
  names.resize(std::min(width, names.size()));
}

absl::Status CheckNames(std::span<const std::string> names) {
  absl::flat_hash_set<absl::string_view> seen;
  for (const std::string& name : names) {
    if (!IsUtf8(name)) return InvalidArgumentError("this ", kNotUtf8);
    if (!name.empty() && !seen.insert(name).second) {
      return InvalidArgumentError("two columns are named ", QuoteText(name),
                                  ". Use a unique name for each.");
    }
  }
  return absl::OkStatus();
}

absl::Status SkipLines(LineReader& lines, int64_t count) {
  for (std::string line; count > 0; --count) {
    ASSIGN_OR_RETURN(const bool has_more, lines.ReadLine(line));
    if (!has_more) break;
  }
  return absl::OkStatus();
}

CsvDialect MakeHeaderlessDialect(const CandidateSplit& split, const FileFormat& format) {
  CsvDialect dialect{.separator = split.separator, .names = format.columns};
  for (size_t j = 1; format.columns.empty() && j <= split.modal_width; ++j) {
    dialect.names.push_back(absl::StrCat("column_", j));
  }
  InferRowWidth(split.records, dialect);
  return dialect;
}

absl::StatusOr<CsvDialect> ReadHeader(LineReader& lines, std::span<const CandidateSplit> splits,
                                      const FileFormat& format, const NameSet& expected) {
  const bool has_explicit_header = format.header_line > 0;
  HeaderMatch header =
      FindHeaderByNames(splits, expected, has_explicit_header ? 1 : kMaxSearchedRecords);
  if (header.split == nullptr) {
    header.split = &SelectMostRegularSplit(splits, format.columns.size());
    header.index = has_explicit_header ? 0 : SkipTitles(*header.split);
  }
  const auto records = std::span(header.split->records).subspan(header.index);
  const SampledRecord& record = records.front();
  CsvDialect dialect{
      .separator = header.split->separator,
      .names = format.columns.empty() ? record.cells : format.columns,
      .header_line = lines.line_count() + static_cast<int64_t>(record.first_line) + 1};
  const bool is_certain =
      has_explicit_header || (header.matches > 1 && header.matches == expected.size());
  const RecordKind record_kind =
      is_certain ? RecordKind::kHeader : ClassifyFirstRecord(records, expected);
  if (record_kind == RecordKind::kRow) {
    return InvalidArgumentError(
        lines.FormatLocation(dialect.header_line), ": this line looks like a row, not a header.",
        kNoHeaderHint, " If it is the header, use --header-line ", dialect.header_line, ".");
  }
  dialect.is_header_inferred =
      !has_explicit_header && (dialect.header_line > 1 || record_kind == RecordKind::kAmbiguous);
  InferRowWidth(records.subspan(1), dialect);
  RETURN_IF_ERROR(
      PrependLocation(lines.FormatLocation(dialect.header_line), CheckNames(dialect.names)));
  RETURN_IF_ERROR(SkipLines(lines, static_cast<int64_t>(record.end_line)));
  return dialect;
}

}  // namespace

absl::StatusOr<CsvDialect> DetectCsvDialect(LineReader& lines, const FileFormat& format,
                                            std::span<const std::string> expected) {
  RETURN_IF_ERROR(PrependLocation("--columns", CheckNames(format.columns)));
  RETURN_IF_ERROR(SkipLines(lines, format.header_line - 1));
  ASSIGN_OR_RETURN(const auto* sample, lines.PeekLines(kMaxSampledLines));
  std::vector<CandidateSplit> splits;
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    splits.push_back(SplitLines(*sample, separator, !format.no_quotes));
    if (splits.back().records.empty()) {
      return InvalidArgumentError(lines.name(), ": the file is empty",
                                  format.header_line > 1 ? " from --header-line on." : ".");
    }
  }
  if (format.header_line == 0 && (format.no_header || !format.columns.empty())) {
    return MakeHeaderlessDialect(SelectMostRegularSplit(splits, format.columns.size()), format);
  }
  NameSet folded;
  for (const std::string& name : expected) folded.insert(FoldCase(name));
  return ReadHeader(lines, splits, format, folded);
}

}  // namespace minrisk::cli
