// Fuzz target for the CLI's file reader: encodings, dialects, quotes and spreadsheet number
// formats.

#include <iostream>
#include <sstream>

#include "absl/cleanup/cleanup.h"
#include "client/cli/input/table_reader.h"
#include "core/schema/dates.h"
#include "core/wire/frames.h"
#include "google/protobuf/wrappers.pb.h"
#include "tests/fuzz/target.h"

namespace minrisk::fuzz {
namespace {

using ColumnKind = cli::ColumnPlan::ColumnKind;

struct FileSeed {
  absl::string_view bytes;
  cli::FileFormat format{};
  std::vector<std::string> expected{};
};

// Reads `bytes` as scoring input if `seed.expected` has names, and as training input otherwise.
absl::Status ReadFile(const std::string& bytes, const FileSeed& seed) {
  auto csv = cli::CsvReader::OpenStream(std::make_unique<std::istringstream>(bytes), "file.csv",
                                        seed.format, seed.expected);
  if (!csv.ok()) return csv.status();
  std::vector<cli::ColumnPlan> plans;
  for (const std::string& name : seed.expected.empty() ? (*csv)->header() : seed.expected) {
    if (name.empty()) continue;
    const absl::StatusOr<size_t> index = (*csv)->FindColumn(name);
    if (!index.ok()) return index.status();
    const ColumnKind declared_kind = plans.empty() ? ColumnKind::kText : ColumnKind::kNumeric;
    plans.push_back(
        {.name = name,
         .index = *index,
         .kind = seed.expected.empty() ? ColumnKind::kInferred : declared_kind,
         .numeric_levels = {"0.5"},
         .scale = {.unit = "", .magnitudes = MagnitudeStats{.median = 0.5, .max_magnitude = 1}}});
  }
  cli::TableReader reader(*std::move(csv), plans, std::nullopt);
  while (true) {
    const absl::StatusOr<std::optional<v1::Table>> next = reader.ReadChunk();
    if (!next.ok() || !next->has_value()) return next.status();
    const v1::Table& chunk = next->value();
    RequireOk(CountRows(chunk).status());
    RequireSerializable(chunk);
    for (const v1::Column& column : chunk.columns()) {
      const auto& texts = column.texts().dictionary();
      ParseDates(std::vector(texts.begin(), texts.end()));
    }
    reader.DiscardLineNumbers(reader.rows_read());
  }
}

FuzzTarget MakeFileTarget() {
  constexpr absl::string_view kUtf16(
      "\xff\xfe"
      "a\0\t\0b\0\n\0"
      "1\0\t\0x\0\n\0",
      18);
  const std::vector<FileSeed> seeds = {
      {"age,home,y\n31,own,good\n45.5,\"rent, \"\"shared\"\"\nflat\",bad\n,NA,good\n"},
      {"\xef\xbb\xbfLoans 2024\r\n\r\nid;sum;rate\r\n007;1.234,50 €;12,5%\r\n008;(300,25 €);7%\r\n"
       "id;sum;rate\r\n009;1 200,00- €;3%\r\n;;\r\nTotal;-265,75 €;\r\n"},
      {"day\tmonth\tstamp\n31/12/2023\tJan 2024\t2024-02-29T23:59:59.5+01:00\n"
       "01/02/2024\tFeb 2024\t2024-03-01T00:00:00Z\n"},
      {"sep=|\nhome|sum\n0,5|$1,234.50\nown|$12\n"},
      {"sum\n1\n\n2\n"},
      {"Report\nnote,Home,SUM\nx,0.5,0.25\ny,own,1e-3\n", {}, {"home", "sum"}},
      {"1  2.5  a\n3  4.5  b\n", {.no_header = true}},
      {"x,y\n1,5\" disk\n", {.columns = {"a", "b"}, .header_line = 1, .no_quotes = true}},
      {"a,b\ncaf\xe9,\x80 5\n", {.encoding = "windows-1252"}},
      {kUtf16, {.encoding = "utf-16"}},
  };
  FuzzTarget target;
  for (const FileSeed& seed : seeds) {
    google::protobuf::BytesValue file;
    file.set_value(std::string(seed.bytes));
    const auto check = [seed](const google::protobuf::BytesValue& input) {
      const absl::Cleanup restore_stderr = [original_buffer = std::cerr.rdbuf(nullptr)] {
        std::cerr.rdbuf(original_buffer);
      };
      return IsAccepted(ReadFile(input.value(), seed));
    };
    target.AddSeed(check, file);
  }
  return target;
}

const TargetRegistration kFile("file", MakeFileTarget);

}  // namespace
}  // namespace minrisk::fuzz
