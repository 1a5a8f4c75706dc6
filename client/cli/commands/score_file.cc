#include "client/cli/commands/score_file.h"

#include <algorithm>
#include <future>
#include <iostream>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "client/cli/base/text.h"
#include "client/cli/input/table_spool.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/schema/cell.h"
#include "core/schema/identifiers.h"

namespace minrisk::cli {
namespace {

using ColumnKind = ColumnPlan::ColumnKind;

// Indexes of rows in a chunk.
struct RowRange {
  int size() const { return end - begin; }

  int begin = 0;
  int end = 0;
};

// Returns plans for the features, followed by the other numeric fields.
std::vector<ColumnPlan> PlanRequestColumns(const BatchRequestSpec& spec) {
  std::set<std::string> numeric_fields = spec.numeric_fields;
  std::vector<ColumnPlan> plans;
  for (const v1::Feature& feature : spec.features) {
    plans.push_back(PlanFeature(*spec.model, feature));
    numeric_fields.erase(feature.name());
  }
  for (const std::string& name : numeric_fields) {
    plans.push_back({.name = name, .kind = ColumnKind::kNumeric});
  }
  return plans;
}

// Returns plans for the identifier columns not in `plans`, detected by name or during training.
std::vector<ColumnPlan> PlanIdentifiers(const CsvReader& csv, const v1::Model& model,
                                        std::span<const ColumnPlan> plans) {
  std::set<std::string> training_identifiers;
  for (const std::string& name : model.training().identifiers())
    training_identifiers.insert(FoldCase(name));
  std::vector<ColumnPlan> identifiers;
  for (size_t index = 0; index < csv.header().size(); ++index) {
    const std::string& name = csv.header()[index];
    if ((IsIdentifierName(name) || training_identifiers.contains(FoldCase(name))) &&
        !std::ranges::contains(plans, index, &ColumnPlan::index)) {
      identifiers.push_back({.name = name, .index = index});
    }
  }
  return identifiers;
}

RowRange GetAllRows(const v1::Table& chunk) {
  if (chunk.columns().empty()) return {};
  const v1::Column& column = chunk.columns(0);
  return {.begin = 0, .end = std::max(column.numbers().values_size(), column.texts().codes_size())};
}

// Copies only the dictionary entries used in `range`, so the message shrinks with the range.
void CopyTexts(const v1::Texts& source, RowRange range, v1::Texts& target) {
  std::vector<int32_t> target_codes(source.dictionary_size(), -1);
  for (int row = range.begin; row < range.end; ++row) {
    const int32_t code = source.codes(row);
    if (code >= 0 && target_codes[code] < 0) {
      target_codes[code] = target.dictionary_size();
      target.add_dictionary(source.dictionary(code));
    }
    target.add_codes(code < 0 ? code : target_codes[code]);
  }
}

v1::Table SliceTable(const v1::Table& chunk, std::span<const int> column_indexes, RowRange range) {
  v1::Table slice;
  slice.set_row_offset(chunk.row_offset() + range.begin);
  for (const int index : column_indexes) {
    const v1::Column& source = chunk.columns(index);
    v1::Column& target = *slice.add_columns();
    target.set_name(source.name());
    if (source.has_numbers()) {
      const auto values = source.numbers().values().begin();
      target.mutable_numbers()->mutable_values()->Add(values + range.begin, values + range.end);
    } else {
      CopyTexts(source.texts(), range, *target.mutable_texts());
    }
  }
  return slice;
}

// Calls `send` with `range` and, on ResourceExhausted, recursively with each half: only the server
// can compute the size of a response or log entry. Also bisects on AlreadyExists, since the run
// being resumed may have logged the first half, which has the same request id.
absl::Status SendOrBisect(RowRange range, absl::FunctionRef<absl::Status(RowRange)> send) {
  absl::Status status = send(range);
  if (range.size() <= 1 || (!absl::IsResourceExhausted(status) && !absl::IsAlreadyExists(status)))
    return status;
  const int middle = range.begin + range.size() / 2;
  RETURN_IF_ERROR(SendOrBisect({.begin = range.begin, .end = middle}, send));
  return SendOrBisect({.begin = middle, .end = range.end}, send);
}

// Calls `process` with each chunk of `rows` while concurrently reading the next chunk.
absl::Status ForEachChunk(TableReader& rows,
                          absl::FunctionRef<absl::Status(const v1::Table&)> process) {
  // Reader warnings must not flush std::cout while `process` writes to it on another thread.
  const absl::Cleanup restore_tie = [tied = std::cerr.tie(nullptr)] { std::cerr.tie(tied); };
  absl::StatusOr<std::optional<v1::Table>> next = rows.ReadChunk();
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<v1::Table> chunk, std::move(next));
    if (!chunk) return absl::OkStatus();
    rows.DiscardLineNumbers(chunk->row_offset());
    auto pending = std::async(std::launch::async, process, std::cref(*chunk));
    next = rows.ReadChunk();
    if (const absl::Status status = pending.get(); !status.ok())
      return rows.AddLineLocations(status);
  }
}

// Sends chunks to the server and writes the results. A chunk has one column per plan. Columns from
// `first_kept_index` on are copied to the output before the result columns.
class ChunkProcessor {
 public:
  ChunkProcessor(const BatchRequestSpec& spec, std::span<const ColumnPlan> plans,
                 int first_kept_index, TableWriter& out)
      : spec_(spec), first_kept_index_(first_kept_index), out_(out) {
    std::set<std::string> names;
    for (int index = 0; index < (spec.validate ? std::ssize(plans) : first_kept_index); ++index) {
      if (names.insert(plans[index].name).second) sent_indexes_.push_back(index);
    }
  }

  absl::Status ProcessChunk(const v1::Table& chunk) const {
    // A full disk is ResourceExhausted too, but those rows must not be sent again.
    absl::Status output_status;
    const absl::Status status =
        SendOrBisect(GetAllRows(chunk), [&](RowRange range) -> absl::Status {
          ASSIGN_OR_RETURN(const RowWriter write,
                           spec_.send_request(SliceTable(chunk, sent_indexes_, range)));
          output_status = WriteRows(chunk, range, write);
          return output_status.ok() ? absl::OkStatus() : absl::AbortedError("");
        });
    return output_status.ok() ? status : output_status;
  }

  absl::Status ValidateThenProcess(TableReader& rows) const {
    TableSpool spool;
    RETURN_IF_ERROR(ForEachChunk(rows, [&](const v1::Table& chunk) -> absl::Status {
      RETURN_IF_ERROR(SendOrBisect(GetAllRows(chunk), [&](RowRange range) {
        return spec_.validate(SliceTable(chunk, sent_indexes_, range));
      }));
      return spool.PushTable(chunk);
    }));
    while (true) {
      ASSIGN_OR_RETURN(const std::optional<v1::Table> chunk, spool.PopTable());
      if (!chunk) return absl::OkStatus();
      RETURN_IF_ERROR(ProcessChunk(*chunk));
    }
  }

 private:
  absl::Status WriteRows(const v1::Table& chunk, RowRange range, const RowWriter& write) const {
    for (int row = range.begin; row < range.end; ++row) {
      for (int index = first_kept_index_; index < chunk.columns_size(); ++index) {
        out_.AddText(GetTextCell(chunk.columns(index).texts(), row));
      }
      write(row - range.begin, out_);
    }
    return out_.FlushBuffer();
  }

  const BatchRequestSpec& spec_;
  int first_kept_index_;
  std::vector<int> sent_indexes_;
  TableWriter& out_;
};

}  // namespace

absl::Status ScoreFile(const ScoringArguments& arguments, const BatchRequestSpec& spec) {
  std::vector<ColumnPlan> plans = PlanRequestColumns(spec);
  const auto sent_column_count = std::ssize(plans);
  for (const std::string& name : arguments.keep) plans.push_back({.name = name});
  ASSIGN_OR_RETURN(auto csv, OpenColumns(arguments.file, plans, spec.features.size()));
  const std::vector<ColumnPlan> identifiers = PlanIdentifiers(*csv, *spec.model, plans);
  plans.insert(plans.begin() + sent_column_count, identifiers.begin(), identifiers.end());

  std::vector<std::string> header;
  for (const ColumnPlan& kept : std::span(plans).subspan(sent_column_count))
    header.push_back(kept.name);
  header.append_range(spec.header);
  TableReader rows(std::move(csv), plans, arguments.file.decimal_mark);
  TableWriter out(header);
  const ChunkProcessor processor(spec, plans, static_cast<int>(sent_column_count), out);
  const absl::Status status =
      spec.validate
          ? processor.ValidateThenProcess(rows)
          : ForEachChunk(rows, std::bind_front(&ChunkProcessor::ProcessChunk, &processor));
  return AppendWrittenRowCount(status.ok() ? out.FlushBuffer() : status, out);
}

absl::Status AppendWrittenRowCount(const absl::Status& status, const TableWriter& out) {
  if (out.rows_written() == 0) return status;
  return AppendMessage(status, absl::StrCat("\nStopped after writing ",
                                            FormatCount(out.rows_written(), "row"), "."));
}

absl::string_view GetTextCell(const v1::Texts& texts, int row) {
  const int code = texts.codes(row);
  return code < 0 ? absl::string_view() : texts.dictionary(code);
}

}  // namespace minrisk::cli
