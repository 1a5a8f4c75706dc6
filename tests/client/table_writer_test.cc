#include "client/cli/output/table_writer.h"

#include <fstream>
#include <sstream>

#include "gtest/gtest.h"

namespace minrisk::cli {
namespace {

using TableFormat = TableWriter::TableFormat;

std::string FormatCsvCell(const std::string& text) {
  std::ostringstream out;
  EXPECT_TRUE(TableWriter({text}, out, TableFormat::kCsv).FlushBuffer().ok());
  return out.str().substr(0, out.str().size() - 1);
}

TEST(TableWriter, WritesNumbersThatRoundTripExactly) {
  std::ostringstream out;
  TableWriter table({"p", "n"}, out, TableFormat::kCsv);

  ASSERT_TRUE(table.AddNumber(0.1 + 0.2).AddInteger(-3).FlushBuffer().ok());

  EXPECT_EQ(out.str(), "p,n\n0.30000000000000004,-3\n");
  EXPECT_EQ(table.rows_written(), 1);
}

TEST(TableWriter, QuotesCellsContainingDelimiters) {
  EXPECT_EQ(FormatCsvCell("a,\"b\""), R"("a,""b""")");
  EXPECT_EQ(FormatCsvCell("a\nb"), "\"a\nb\"");
}

TEST(TableWriter, EscapesFormulasButNotNumbers) {
  for (const std::string text : {"=1+1", "+A1", "-1+A1", "@SUM(A1)", " =A1", "\uFF1DA1"}) {
    EXPECT_EQ(FormatCsvCell(text), "\"'" + text + "\"");
  }
  EXPECT_EQ(FormatCsvCell("-1"), "-1");
}

TEST(TableWriter, EscapesFormulasAfterAlternativeDelimiters) {
  EXPECT_EQ(FormatCsvCell("a;=A1;b\n@A1"), "\"a;'=A1;b\n'@A1\"");
  EXPECT_EQ(FormatCsvCell("\t=A1"), "\"'\t'=A1\"");
}

TEST(TableWriter, AlignsByDisplayWidthAndEscapesControlCharacters) {
  std::ostringstream out;
  TableWriter table({"name", "p"}, out, TableFormat::kAligned);
  table.AddText("日本語").AddNumber(1.0 / 3);
  table.AddText("\x1b[J").AddNumber(2);

  ASSERT_TRUE(table.FlushBuffer().ok());

  EXPECT_EQ(out.str(),
            "name    p\n"
            "日本語  0.333333\n"
            "\\x1b[J  2\n");
}

TEST(TableWriter, FailsOnAFullDiskAndCountsNoRow) {
  std::ofstream full_device("/dev/full");
  TableWriter table({"p"}, full_device, TableFormat::kCsv);

  EXPECT_TRUE(absl::IsResourceExhausted(table.AddNumber(1).FlushBuffer()));
  EXPECT_EQ(table.rows_written(), 0);
}

}  // namespace
}  // namespace minrisk::cli
