#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/input/table_reader.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/schema/cell.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace minrisk::cli {
namespace {

using ColumnKind = ColumnPlan::ColumnKind;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

absl::StatusOr<TableReader> OpenTableReader(const std::string& file,
                                            const std::vector<std::string>& names,
                                            std::optional<DecimalMark> mark = {},
                                            const FileFormat& format = {}) {
  ASSIGN_OR_RETURN(auto csv, CsvReader::OpenStream(std::make_unique<std::istringstream>(file), "f",
                                                   format, names));
  std::vector<ColumnPlan> plans;
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const size_t index, csv->FindColumn(name));
    plans.push_back({.name = name, .index = index, .kind = ColumnKind::kInferred});
  }
  return TableReader(std::move(csv), plans, mark);
}

// Formats each column of each chunk, with text cells in <>. Returns the error message on failure.
std::string ReadColumnsAsText(const std::string& file, const std::vector<std::string>& names,
                              std::optional<DecimalMark> mark = {}, const FileFormat& format = {}) {
  absl::StatusOr<TableReader> reader = OpenTableReader(file, names, mark, format);
  if (!reader.ok()) return std::string(reader.status().message());
  std::string output;
  while (true) {
    const auto chunk = reader->ReadChunk();
    if (!chunk.ok()) return std::string(chunk.status().message());
    if (!*chunk) return output;
    for (const v1::Column& column : (*chunk)->columns()) {
      absl::StrAppend(&output, output.empty() ? "" : " ", column.name(), ":");
      for (const double value : column.numbers().values()) output += " " + FormatNumber(value);
      for (const int code : column.texts().codes()) {
        absl::StrAppend(&output, " <", code < 0 ? "" : column.texts().dictionary(code), ">");
      }
    }
  }
}

std::string RepeatText(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

TEST(TableReader, ReturnsTheSameTableForEveryDialect) {
  for (const char* file : {
           "x,y\n1.5,a\n2000,b\n",
           "x,y\r\n1.5,a\r\n2000,b",
           "x,y\r1.5,a\r2000,b\r",
           "x;y\n1,5;a\n2.000;b\n",
           "x\ty\n1.5\ta\n2,000\tb\n",
           "x|y\n1,5|a\n2 000|b\n",
           "\"x\",\"y\"\n\"1,5\",\"a\"\n\"2000\",\"b\"\n",
           " X , Y \n 1.5 , a\n2000, \"b\"\n",
           "\nx,y\n\n1.5,a\n,\n  \n2000,b\n\n\n",
           "sep=;\nx;y\n1.5;a\n2000;b\n",
           "Loans, by \"month\", for 2030\nMade by,us\n\nx,y\n1.5,a\n2000,b\n",
           ",y,x,\n0,a,1.5,\n1,b,2e3,\n",
           "x y\n1.5 a\n2000 b\n",
           "   x    y \n 1.5  \"a\" \n2000\tb\n",
           "x,y\n1.5,a,\n2000,b,\n",
           "x,y,,\n1.5,a\n2000,b\n",
           "x\u00A0,y\n\u00A01.5,a\n2\u00A0000,b\n",
           "x,y\n1.5,a\n\uFEFFX,Y\n2000,b\n",
           "y,x\na,1.5\nb,2000\n,\nTotal:,2001.5\n\n",
           "y,x,,\na,1.5,,\nSubtotal,1.5,,\nb,2000,,\nTotal,2001.5,,\nMean,1000,,\n",
           "x,y\n=\"1.5\",a\u00A0\n'2000,b\n",
           "Both x and y\nx,y\n1.5,a\n2000,b\n",
       }) {
    EXPECT_EQ(ReadColumnsAsText(file, {"x", "y"}), "x: 1.5 2000 y: <a> <b>") << file;
  }
}

TEST(TableReader, KeepsTheFirstRowOfAFileWithNoHeader) {
  for (const char* file : {"1.5,a\n2,b\n", "1,5;a\n2;b\n", "1.5 a\n2.0 b\n", "\n1.5\ta\n2\tb"}) {
    EXPECT_EQ(ReadColumnsAsText(file, {"x", "y"}, {}, {.columns = {"x", "y"}}),
              "x: 1.5 2 y: <a> <b>")
        << file;
  }
  EXPECT_EQ(ReadColumnsAsText("1,5;2,5\n3,5;4,5\n", {"column_2"}, {}, {.no_header = true}),
            "column_2: 2.5 4.5");
  EXPECT_THAT(ReadColumnsAsText("1\n2,b\n3,c\n", {"column_2"}, {}, {.no_header = true}),
              StartsWith("f:1: the row has 1 cell"));
}

TEST(TableReader, DoesNotParseADataRowAsTheHeader) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> cases = {
      {"1,2\n3,4\n", {}},
      {"1 2\n3 4\n", {"2"}},
      {"5,good\n3,good\n", {"good"}},
      {"ham\tHi there\nspam\tWin\nham\tBye\n", {"ham"}},
      {"sunny,no\nrain,yes\nsunny,yes\n", {}},
      {"NA,good\n3,good\n", {"outcome"}},
  };
  for (const auto& [file, names] : cases) {
    EXPECT_THAT(ReadColumnsAsText(file, names),
                AllOf(StartsWith("f:1: this line looks like a row"), HasSubstr("--columns"),
                      HasSubstr("--header-line 1")));
  }
}

TEST(TableReader, ReadsTheHeaderFromTheSpecifiedLine) {
  EXPECT_EQ(ReadColumnsAsText("7,8\n1,2\n3,4\n", {"2"}, {}, {.header_line = 2}), "2: 4");
  EXPECT_EQ(ReadColumnsAsText("a,a\n1,2\n", {"y"}, {}, {.columns = {"x", "y"}, .header_line = 1}),
            "y: 2");
}

TEST(TableReader, KeepsACategoryNamedTotal) {
  EXPECT_EQ(ReadColumnsAsText("x,y\ntotal,1\npart,2\ntotal,3\n", {"x", "y"}),
            "x: <total> <part> <total> y: 1 2 3");
  EXPECT_EQ(ReadColumnsAsText("x,y\ntotal,1\n", {"y"}), "y: 1");
}

TEST(TableReader, DetectsUnlabeledTotalRowsByTheirSums) {
  // The total row has a non-English label and a mean. It ends a chunk, or is a chunk's only row.
  for (const int rows : {20, 8191, 8192}) {
    const std::string table = "id,x,y\n" + RepeatText("a,2.5,7\n", rows);
    EXPECT_EQ(
        ReadColumnsAsText(absl::StrCat(table, "Итого,", 2.5 * rows, ",7\n"), {"id", "x", "y"}),
        ReadColumnsAsText(table, {"id", "x", "y"}));
  }
}

TEST(TableReader, KeepsALastRowThatCoincidentallyEqualsTheSum) {
  EXPECT_EQ(ReadColumnsAsText("x,y\n1,5\n2,6\n3,\n", {"x", "y"}), "x: 1 2 3 y: 5 6 nan");
  EXPECT_EQ(ReadColumnsAsText("id,x,y\na,500,7\nb,500,6\nc,1000,\n", {"x", "y"}),
            "x: 500 500 1000 y: 7 6 nan");
  EXPECT_EQ(ReadColumnsAsText("x\n100\n200\n300\n600\n", {"x"}), "x: 100 200 300 600");
  EXPECT_EQ(ReadColumnsAsText("x,y\n100,a\n100,b\n200,c\n", {"x", "y"}),
            "x: 100 100 200 y: <a> <b> <c>");
}

TEST(TableReader, ValidatesLaterChunksLikeTheFirst) {
  const std::string prefix = "x;y\n" + RepeatText("1;a\n", 9000);
  EXPECT_THAT(ReadColumnsAsText(prefix + "(3);a\n", {"x"}), EndsWith(" 1 -3"));
  EXPECT_THAT(ReadColumnsAsText(prefix + "007;a\n", {"x"}), EndsWith(" <1> <007>"));
  EXPECT_THAT(ReadColumnsAsText(prefix + "1.234;a\n", {"x"}), HasSubstr("--decimal comma"));
  EXPECT_THAT(ReadColumnsAsText("x\n" + RepeatText("5%\n", 9000) + "0.5\n", {"x"}),
              HasSubstr("may be a fraction"));
}

TEST(TableReader, DecodesTheSpecifiedEncoding) {
  EXPECT_EQ(ReadColumnsAsText("x\ncaf\xE9\n", {"x"}, {}, {.encoding = "windows-1252"}),
            "x: <café>");
  // Long enough for a surrogate pair to span two blocks.
  const std::string utf16_text =
      std::string("\xFF\xFEx\0\n\0", 6) + RepeatText(std::string("=\xD8\0\xDE", 4), 20000);
  EXPECT_EQ(ReadColumnsAsText(utf16_text, {"x"}, {}, {.encoding = "utf-16"}),
            "x: <" + RepeatText("\U0001F600", 20000) + ">");
  EXPECT_THAT(ReadColumnsAsText(utf16_text + "=", {"x"}, {}, {.encoding = "utf-16"}),
              HasSubstr("not in the encoding"));
  EXPECT_THAT(ReadColumnsAsText("x\n", {"x"}, {}, {.encoding = "nonesuch"}),
              HasSubstr("is not known"));
}

TEST(TableReader, TreatsANonEnclosingQuoteAsLiteral) {
  EXPECT_EQ(ReadColumnsAsText("x,y\n5\" disk,1\n", {"x"}), "x: <5\" disk>");
  EXPECT_EQ(ReadColumnsAsText("x\ty\n\"Hi\" there\t1\n", {"x", "y"}), "x: <\"Hi\" there> y: 1");
}

TEST(TableReader, RejectsAQuoteThatMergesTabSeparatedRows) {
  const std::string file = "y\tx\n1\t\"Hi\n2\tbye\"\n";
  EXPECT_THAT(ReadColumnsAsText(file, {"x", "y"}),
              AllOf(StartsWith("f:2:"), HasSubstr("--no-quotes")));
  EXPECT_EQ(ReadColumnsAsText(file, {"x", "y"}, {}, {.no_quotes = true}),
            "x: <\"Hi> <bye\"> y: 1 2");
}

TEST(TableReader, KeepsSeparatorsQuotesAndLineBreaksInsideQuotes) {
  EXPECT_EQ(ReadColumnsAsText("x,y\r\n\"a,\"\"b\"\"\r\n\r\nc\",1\r\n", {"x"}), "x: <a,\"b\"\n\nc>");
}

TEST(TableReader, DoesNotTreatARowContainingAColumnNameAsTheHeader) {
  EXPECT_EQ(ReadColumnsAsText("n,spam\n1,spam\n2,ham\n", {"spam"}), "spam: <spam> <ham>");
}

TEST(TableReader, ParsesAnEmptyLineInASingleColumnAsMissing) {
  EXPECT_EQ(ReadColumnsAsText("x\r\n1\r\n\r\n3\r\n\"\"\r\n\r\n\r\n", {"x"}), "x: 1 nan 3 nan");
}

TEST(TableReader, PreservesTheRawTextOfIdentifiers) {
  EXPECT_EQ(ReadColumnsAsText("zip,id\n02134,9007199254740993\n90210,1\n", {"zip", "id"}),
            "zip: <02134> <90210> id: <9007199254740993> <1>");
}

TEST(TableReader, PassesANonNumericTokenToTheServer) {
  EXPECT_EQ(ReadColumnsAsText("x;y\n1,5;a\n2,5;a\noops;a\n", {"x"}), "x: <1.5> <2.5> <oops>");
}

TEST(TableReader, ConvertsNumbersWhenMostCellsAreMissingValueMarkers) {
  EXPECT_THAT(ReadColumnsAsText("x;y\n" + RepeatText("1,5;a\n-;a\n-;a\n", 30), {"x"}),
              StartsWith("x: <1.5> <->"));
}

TEST(TableReader, PreservesANumberLikeCategory) {
  EXPECT_EQ(ReadColumnsAsText("x;y\n1,5;a\nsome;a\nnone;a\n", {"x"}), "x: <1,5> <some> <none>");
}

TEST(TableReader, RejectsAnAmbiguousDecimalMark) {
  for (const char* file : {"x;y\n7;a\n1.234;a\n", "x;y\n7;a\n1,234;a\n", "x,y\n7,a\n\"1,234\",a"}) {
    EXPECT_THAT(ReadColumnsAsText(file, {"x"}),
                AllOf(StartsWith("f:3: row 2, column \"x\""), HasSubstr("--decimal comma")));
  }
}

TEST(TableReader, ResolvesTheDecimalMarkFromTheOptionOrOtherColumns) {
  EXPECT_EQ(ReadColumnsAsText("x;y\n1.234;1\n", {"x"}, DecimalMark::kComma), "x: 1234");
  EXPECT_EQ(ReadColumnsAsText("x;y\n1.234;1\n", {"x"}, DecimalMark::kPoint), "x: 1.234");
  EXPECT_EQ(ReadColumnsAsText("x;y\n1.234;0,5\n", {"x", "y"}), "x: 1234 y: 0.5");
  EXPECT_EQ(ReadColumnsAsText("x;y\n1,234;0.5\n", {"x", "y"}), "x: 1234 y: 0.5");
  EXPECT_EQ(ReadColumnsAsText("x,y\n1.234,1\n", {"x", "y"}), "x: 1.234 y: 1");
}

TEST(TableReader, KeepsAColumnsDecimalMarkForTheWholeFile) {
  const std::string prefix = "x;y\n0,5;a\n" + RepeatText("1;a\n", 20000);
  EXPECT_THAT(ReadColumnsAsText(prefix + "1.234;a\n", {"x"}), EndsWith(" 1 1234"));
  EXPECT_THAT(ReadColumnsAsText(prefix + "1.5;a\n", {"x"}),
              StartsWith("f:20003: row 20002, column \"x\": \"1.5\" has a decimal point"));
}

TEST(TableReader, ReportsTheLocationAndCauseOfAnError) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\n\n", "f: the file is empty"},
      {"x,y\n1,2\n\n3\n", "f:4: the row has 1 cell, but the table has 2"},
      {"x,y\n1,000,\n", "f:2: the row has 3 cells"},
      {"x,y,x\n1,2,3\n", "f:1: two columns are named \"x\""},
      {"a,b\n3,4\n", "f: there is no column \"x\"."},
      {"x,y\n\"a,1\nb,2\n", "f:2: a quote opens here and never closes"},
      {"x,y\n\"a\"b,1\n", "f:2: unexpected quote inside a cell"},
      {"x,y\ncaf\xE9,1\n", "f:2: row 1, column \"x\""},
      {std::string("\xFF\xFEx\0\n\0", 6), "f:1: this has a zero byte, so it is not UTF-8"},
      {"x,y\n" + RepeatText("a", 1 << 21), "f:2: the row is over the limit"},
      {"x,y\n\"" + RepeatText("a,1\n", 1 << 19), "f:2: the row is over the limit"},
  };
  for (const auto& [file, error] : cases)
    EXPECT_THAT(ReadColumnsAsText(file, {"x"}), StartsWith(error));
}

TEST(TableReader, SuggestsAMatchForAMisspelledColumn) {
  EXPECT_THAT(ReadColumnsAsText("age;outcome\n3;bad\n", {"outcom"}),
              HasSubstr("Did you mean \"outcome\"?"));
}

TEST(TableReader, MapsServerRowErrorsToLineNumbers) {
  auto reader = OpenTableReader("title\nx,y\n1,\"two\nlines\"\n\n2,b\n3,c\n", {"x"});
  ASSERT_TRUE(reader->ReadChunk().ok());
  reader->DiscardLineNumbers(0);

  CellErrorCollector errors;
  errors.AddError(1, "x", "a");
  errors.AddError(3, "", "b");
  errors.AddError({}, "", "other");

  EXPECT_EQ(reader->AddLineLocations(errors.status()).message(),
            "f:3: row 1, column \"x\": a\nf:7: row 3: b\nother");
}

TEST(ParseLocaleNumber, StripsOneCurrencyOrPercentSign) {
  EXPECT_EQ(ParseLocaleNumber("$13,800", DecimalMark::kPoint), 13800);
  EXPECT_EQ(ParseLocaleNumber("13 800,5\u00A0€", DecimalMark::kComma), 13800.5);
  EXPECT_EQ(ParseLocaleNumber(" 12.5% ", DecimalMark::kPoint), 12.5);
  EXPECT_EQ(ParseLocaleNumber("-£5", DecimalMark::kPoint), -5);
  EXPECT_EQ(ParseLocaleNumber("¥ -5", DecimalMark::kPoint), -5);
  for (const char* text : {"$", "%", "$NA", "$inf", "$5%", "$$5", "1$2", "5% off", "$5-$10"}) {
    EXPECT_EQ(ParseLocaleNumber(text, DecimalMark::kPoint), std::nullopt) << text;
  }
}

TEST(ParseLocaleNumber, ParsesAccountingFormats) {
  for (const char* text :
       {"13800 EUR", "EUR 13,800", "13,800.00\u00A0zł", "US$13800", "R$ 13800"}) {
    EXPECT_EQ(ParseLocaleNumber(text, DecimalMark::kPoint), 13800) << text;
  }
  for (const char* text : {"(300)", "($300.00)", "$ (300)", "(300 EUR)", "300-", "\u2013300"}) {
    EXPECT_EQ(ParseLocaleNumber(text, DecimalMark::kPoint), -300) << text;
  }
  EXPECT_EQ(ParseLocaleNumber("12,34,567", DecimalMark::kPoint), 1234567);
  for (const char* text : {"CAD123", "A 11", "5 EURO", "(-3)", "-3-", "()", "(3", "10k"}) {
    EXPECT_EQ(ParseLocaleNumber(text, DecimalMark::kPoint), std::nullopt) << text;
  }
}

TEST(TableReader, RejectsTwoUnitsInOneNumericColumn) {
  EXPECT_EQ(ReadColumnsAsText("a;b\n13 800 €;12,5%\n0;NA\n", {"a", "b"}), "a: 13800 0 b: 12.5 nan");
  EXPECT_THAT(ReadColumnsAsText("a\n$5\n7\n€6\n", {"a"}),
              HasSubstr("f:4: row 3, column \"a\": \"€6\" is in €, but earlier rows are in $."));
}

TEST(TableReader, RejectsAFractionAmongPercentages) {
  EXPECT_EQ(ReadColumnsAsText("a\n28%\n0.5%\n0\n7\nNA\n", {"a"}), "a: 28 0.5 0 7 nan");
  EXPECT_THAT(ReadColumnsAsText("a\n0.5\n28%\n", {"a"}),
              HasSubstr(R"(f:2: row 1, column "a": "0.5" may be a fraction)"));
}

TEST(ParseLocaleNumber, AcceptsThousandsSeparatorsOnlyBetweenGroupsOfThree) {
  EXPECT_EQ(ParseLocaleNumber("-1,234,567.5", DecimalMark::kPoint), -1234567.5);
  EXPECT_EQ(ParseLocaleNumber("\u22121\u202F234,5", DecimalMark::kComma), -1234.5);
  EXPECT_EQ(ParseLocaleNumber("1,5E-3", DecimalMark::kComma), 0.0015);
  for (const char* text : {"1,23", "1234,567", "0,123", "1,234,", "-", ",", "e5", "1.2.2030"}) {
    EXPECT_EQ(ParseLocaleNumber(text, DecimalMark::kPoint), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace minrisk::cli
