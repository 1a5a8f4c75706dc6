#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <random>

#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/frame/frame_builder.h"
#include "core/models/folds.h"
#include "core/schema/canonical_order.h"
#include "core/schema/cell.h"
#include "core/schema/levels.h"
#include "core/schema/training_table.h"
#include "core/wire/frames.h"
#include "google/rpc/error_details.pb.h"
#include "rapidcheck.h"
#include "tests/core/support.h"

namespace minrisk {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

absl::StatusOr<TrainingTable> ReadStringTable(const StringTable& dataset,
                                              const std::string& options = "") {
  const Frame table = BuildFrame(ToTable(dataset));
  auto parsed = FromJson<v1::TrainOptions>("{" + options + "}");
  parsed.set_label("y");
  ASSIGN_OR_RETURN(const RowSelection rows, ReadWeights(table, parsed.weight()));
  return ReadTrainingTable(table, rows, parsed, {});
}

TEST(Cells, EveryFiniteNumberRoundTripsThroughText) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = 2000;
  const auto result = rc::detail::checkTestable(
      [](uint64_t bits) {
        const auto value = std::bit_cast<double>(bits);
        RC_PRE(std::isfinite(value));
        RC_ASSERT(ParseNumber(FormatNumber(value)) == value);
      },
      rc::detail::TestMetadata(), parameters);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>());
}

TEST(Cells, ParseNumberRequiresTheWholeCellToBeNumeric) {
  EXPECT_EQ(ParseNumber(" +1.5e2 "), 150);
  for (const char* text : {"52,000", "12 kg", "+-1", "0x10", "-", "1.2.3", "nan(1)"}) {
    EXPECT_EQ(ParseNumber(text), std::nullopt) << text;
  }
  for (const char* text : {"", " ", "NA", "n/a", "?", "NULL", "NaN"}) {
    EXPECT_TRUE(std::isnan(ParseNumber(text).value_or(0))) << text;
  }
  EXPECT_TRUE(std::isinf(ParseNumber("1e999").value_or(0)));
}

TEST(Levels, MatchExactlyThenCaseFoldedThenNumerically) {
  const std::vector<std::string> levels = {"Aa", "AA", "Straße", "1"};
  const LevelIndex index(levels);
  EXPECT_EQ(index.MatchLevel("AA"), 1);
  EXPECT_EQ(index.MatchLevel("aa"), LevelIndex::kAmbiguous);
  EXPECT_EQ(index.MatchLevel(" STRASSE "), 2);
  EXPECT_EQ(index.MatchLevel("1.0"), 3);
  EXPECT_EQ(index.MatchLevel(1.0), 3);
  EXPECT_EQ(index.MatchLevel("B"), LevelIndex::kUnseen);
  EXPECT_EQ(index.MatchLevel("n/a"), LevelIndex::kMissing);
}

TEST(TrainingTable, MergesEquivalentRawValuesOfALevelAndListsThem) {
  const StringTable dataset = ParseCsv("rating,y\nAa,a\nAA,b\n1,a\n1.0,b\nB,a\n");
  const TrainingTable merged = UnwrapResult(ReadStringTable(dataset));
  EXPECT_THAT(merged.features[0].category().levels(), ElementsAre("1", "AA", "B"));
  EXPECT_THAT(merged.warnings, Contains(HasSubstr(R"("1", "1.0", "AA", "Aa")")));

  const TrainingTable exact =
      UnwrapResult(ReadStringTable(dataset, R"("categorical": ["rating"])"));
  EXPECT_THAT(exact.features[0].category().levels(), ElementsAre("1", "1.0", "AA", "Aa", "B"));
}

TEST(TrainingTable, NeverReadsLabelsAsNumbers) {
  EXPECT_THAT(UnwrapResult(ReadStringTable(ParseCsv("x,y\n1,1.1\n2,1.10\n"))).classes,
              ElementsAre("1.1", "1.10"));
}

TEST(TrainingTable, CountsRowsWithNoLabel) {
  const TrainingTable result = UnwrapResult(ReadStringTable(ParseCsv("x,y\n1,a\n2,b\n3,\n4,NA\n")));
  EXPECT_EQ(result.training_set.total_weight(), 2);
  EXPECT_THAT(result.warnings, Contains("Rows with no label, left out: 2."));
}

TEST(TrainingTable, ReportsANonNumericTokenInANumericColumn) {
  StringTable dataset = MakeApplicants(40, 1);
  dataset[17][0] = "52,000";
  const absl::Status status = ReadStringTable(dataset).status();
  EXPECT_THAT(status, IsRejectedWith(R"(row 17, column "age": "52,000" is not a number)"));

  google::rpc::BadRequest details;
  ASSERT_TRUE(details.ParseFromString(std::string(
      status.GetPayload("type.googleapis.com/google.rpc.BadRequest").value_or(absl::Cord()))));
  ASSERT_EQ(details.field_violations_size(), 1);
  EXPECT_EQ(details.field_violations(0).field(), "rows[16].age");
}

TEST(TrainingTable, ReadsFewDistinctNumbersWithAFrequentTokenAsLevels) {
  StringTable dataset = ParseCsv("dependants,y");
  for (int i = 0; i < 40; ++i) {
    dataset.push_back({i % 4 == 3 ? "3+" : std::to_string(i % 4), i % 3 == 0 ? "a" : "b"});
  }
  EXPECT_THAT(UnwrapResult(ReadStringTable(dataset)).features[0].category().levels(),
              ElementsAre("0", "1", "2", "3+"));
}

TEST(TrainingTable, ExcludesUninformativeColumns) {
  StringTable dataset = ParseCsv("id,empty,same,x,y");
  for (int i = 0; i < 40; ++i) {
    dataset.push_back({absl::StrCat("A-", i), "", "0.1", std::to_string(i % 7), i < 9 ? "a" : "b"});
  }
  const TrainingTable result = UnwrapResult(ReadStringTable(dataset));
  ASSERT_EQ(result.features.size(), 1);
  EXPECT_THAT(result.warnings,
              ElementsAre(HasSubstr("is empty"), HasSubstr("identifier"), HasSubstr("constant")));
}

// Returns a table with the column `name`, a numeric column and a label.
template <typename CellGenerator>
StringTable MakeTableWithColumn(const std::string& name, CellGenerator cell, int row_count = 200) {
  StringTable dataset = {{name, "x", "y"}};
  for (int i = 0; i < row_count; ++i) {
    dataset.push_back({absl::StrCat(cell(i)), std::to_string(i % 7), i % 3 == 0 ? "a" : "b"});
  }
  return dataset;
}

TEST(TrainingTable, InfersNumericIdentifiersFromNameAndUniqueness) {
  const auto unique = [](int i) { return 1000 + (7 * i); };
  for (const char* name : {"ID", "CustomerID", "SK_ID_CURR", "Loan No.", "Unnamed: 0"}) {
    EXPECT_THAT(UnwrapResult(ReadStringTable(MakeTableWithColumn(name, unique))).identifiers,
                ElementsAre(name));
  }
  for (const char* name : {"paid", "number_of_loans", "price_index"}) {
    EXPECT_EQ(UnwrapResult(ReadStringTable(MakeTableWithColumn(name, unique))).features.size(), 2)
        << name;
  }
  EXPECT_EQ(
      UnwrapResult(ReadStringTable(MakeTableWithColumn("branch_id", [](int i) { return i % 10; })))
          .features.size(),
      2);
}

TEST(TrainingTable, WarnsAboutAColumnOfRowNumbers) {
  EXPECT_THAT(
      UnwrapResult(ReadStringTable(MakeTableWithColumn("n", [](int i) { return i; }))).warnings,
      ElementsAre(HasSubstr("looks like row numbers")));
}

TEST(TrainingTable, ExcludesDatesStoredAsNumbers) {
  // Returns whether a column of `first`, `first + step`, ... becomes a feature.
  const auto is_used_as_feature = [](const char* name, int64_t first, int64_t step) {
    const StringTable dataset =
        MakeTableWithColumn(name, [&](int i) { return first + (step * (i % 31)); });
    return UnwrapResult(ReadStringTable(dataset)).features.size() == 2;
  };
  EXPECT_FALSE(is_used_as_feature("applied", 45123, 1));
  EXPECT_FALSE(is_used_as_feature("applied", 20240101, 1));
  EXPECT_FALSE(is_used_as_feature("DateOfBirth", 18264, 500));
  EXPECT_FALSE(is_used_as_feature("created_at", 1700000000, 86400));
  EXPECT_FALSE(is_used_as_feature("vintage", 199001, 100));
  EXPECT_FALSE(is_used_as_feature("value_date", 20240101, 1));
  EXPECT_FALSE(is_used_as_feature("balance_date", 45123, 1));

  EXPECT_TRUE(is_used_as_feature("revenue_last_month", 8000, 1500));
  EXPECT_TRUE(is_used_as_feature("salary", 45123, 1));
  EXPECT_TRUE(is_used_as_feature("requested", 18264, 500));
  EXPECT_TRUE(is_used_as_feature("paid_to_date", 18264, 500));
  EXPECT_TRUE(is_used_as_feature("due_day", 1, 1));
}

TEST(TrainingTable, ExcludesDatesWithoutAYearButNotRanges) {
  const auto get_warnings = [](auto cell) {
    return UnwrapResult(ReadStringTable(MakeTableWithColumn("n", cell))).warnings;
  };
  const auto dates = ElementsAre(HasSubstr("it holds dates"));
  EXPECT_THAT(get_warnings([](int i) { return absl::StrCat(1 + (i % 20), "-Mar"); }), dates);
  EXPECT_THAT(get_warnings([](int i) { return absl::StrCat(1 + (i % 25), "/", 1 + (i % 2)); }),
              dates);
  EXPECT_THAT(get_warnings([](int i) { return i % 2 == 0 ? "1-5" : "6-10"; }), testing::IsEmpty());
  EXPECT_THAT(get_warnings([](int i) { return i % 2 == 0 ? "Mar" : "Apr"; }), testing::IsEmpty());
}

TEST(TrainingTable, ExcludesDatesInMixedFormatsOrWithANonDateToken) {
  const StringTable dataset = MakeTableWithColumn("on", [](int i) -> std::string {
    if (i == 0) return "unknown";
    const int day = 1 + (i % 20);
    return i % 40 < 20 ? absl::StrCat(day, "/04/2020") : absl::StrCat(day, ". März 2020");
  });
  EXPECT_THAT(UnwrapResult(ReadStringTable(dataset)).warnings,
              ElementsAre(HasSubstr("it holds dates")));
}

TEST(TrainingTable, NeverConvertsManyDistinctNumbersToLevels) {
  const StringTable dashes =
      MakeTableWithColumn("n", [](int i) { return i < 50 ? std::to_string(i) : "-"; });
  EXPECT_THAT(ReadStringTable(dashes).status(),
              IsRejectedWith(R"(row 51, column "n": "-" is not a number)"));
  const StringTable weights =
      MakeTableWithColumn("n", [](int i) { return absl::StrCat(i, " kg"); });
  EXPECT_THAT(ReadStringTable(weights).status(), IsRejectedWith(R"(numbers with "kg")"));
  const StringTable rupees =
      MakeTableWithColumn("n", [](int i) { return absl::StrCat("Rs. ", i, ",500"); });
  EXPECT_THAT(ReadStringTable(rupees).status(), IsRejectedWith(R"(numbers with "Rs")"));
}

TEST(TrainingTable, ReportsAUnitSuffixAmongPlainNumbersAtAnyFrequency) {
  // With 25 values the column could be inferred as categorical, and with 200 as an identifier.
  for (const int values : {25, 200}) {
    for (const int rows_per_plain : {2, 4, 50}) {
      const StringTable dataset = MakeTableWithColumn("n", [&](int i) {
        return absl::StrCat(1 + (i % values), i % rows_per_plain == 0 ? "000" : "k");
      });
      EXPECT_THAT(ReadStringTable(dataset).status(),
                  IsRejectedWith(R"(row 2, column "n": "2k" is not a number)"));
    }
  }
}

TEST(TrainingTable, ReadsCodesWithManyDistinctSuffixesAsLevels) {
  const StringTable dataset = MakeTableWithColumn(
      "n",
      [](int i) {
        return absl::StrCat(i % 40,
                            i % 4 == 0 ? "" : std::string(1, static_cast<char>('p' + (i % 8))));
      },
      /*row_count=*/800);
  EXPECT_EQ(UnwrapResult(ReadStringTable(dataset)).features[0].category().levels_size(), 40);
}

TEST(TrainingTable, RejectsClassesThatDifferOnlyInPunctuation) {
  const StringTable dataset = ParseCsv("x,y\n1,good\n2,bad\n3,Good.\n");
  EXPECT_THAT(ReadStringTable(dataset).status(),
              IsRejectedWith(R"(row 3, column "y": "Good." differs)"));
  EXPECT_EQ(UnwrapResult(ReadStringTable(dataset, R"("categorical": ["y"])")).classes.size(), 3);
  EXPECT_EQ(UnwrapResult(ReadStringTable(ParseCsv("x,y\n1,A\n2,A+\n3,A-\n"))).classes.size(), 3);
}

TEST(TrainingTable, WarnsAboutLikelyTyposInClassesAndLevels) {
  StringTable dataset =
      MakeTableWithColumn("home", [](int i) { return i % 2 == 0 ? "own" : "rent"; });
  dataset[5] = {"rent.", "1", "bb"};
  EXPECT_THAT(UnwrapResult(ReadStringTable(dataset)).warnings,
              ElementsAre(HasSubstr(R"(typos: "bb")"), HasSubstr(R"("rent" and "rent.")")));
}

TEST(TrainingTable, DistinguishesWeightedLevelsFromIdentifiers) {
  StringTable dataset = ParseCsv("state,id,w,y");
  for (int i = 0; i < 100; ++i) {
    dataset.push_back(
        {absl::StrCat("S", i / 2), absl::StrCat("I", i), "100", i % 2 == 0 ? "a" : "b"});
  }
  const TrainingTable result =
      UnwrapResult(ReadStringTable(dataset, R"("weight": "w", "ignore": ["id"])"));
  ASSERT_EQ(result.features.size(), 1);
  EXPECT_EQ(result.features[0].category().levels_size(), 50);
  EXPECT_EQ(result.features[0].name(), "state");
  std::swap(dataset[0][1], dataset[0][3]);
  EXPECT_THAT(ReadStringTable(dataset).status(), IsRejectedWith("hardly repeat"));
}

TEST(TrainingTable, RejectsInvalidTrainingData) {
  EXPECT_THAT(ReadStringTable(ParseCsv("x,y")).status(), IsRejectedWith("no rows"));
  EXPECT_THAT(ReadStringTable(ParseCsv("x,y\n1,a\n2,a")).status(),
              IsRejectedWith(R"("y" has only the class "a")"));
  EXPECT_THAT(ReadStringTable(ParseCsv("x,y\n1,a\n-inf,b")).status(),
              IsRejectedWith(R"(row 2, column "x")"));
  EXPECT_THAT(ReadStringTable(ParseCsv("x,y\n1,a\n1e200,b")).status(),
              IsRejectedWith("beyond 1e100"));
  EXPECT_THAT(ReadStringTable(ParseCsv("x,y\n1,a\n1,b")).status(),
              IsRejectedWith("no column to learn from"));
  EXPECT_THAT(ReadStringTable(ParseCsv("x,Y\n1,a\n2,b")).status(),
              IsRejectedWith(R"(Did you mean "Y"?)"));
  EXPECT_THAT(ReadStringTable(ParseCsv("x,w,y\n1,1,a\n2,-1,b"), R"("weight": "w")").status(),
              IsRejectedWith(R"(row 2, column "w": the weight is -1)"));
}

TEST(FrameBuilder, ConcatenatesNumericAndTextChunks) {
  FrameBuilder builder;
  const auto append = [&](const v1::Table& table) {
    return builder.AppendRows(UnwrapResult(MakeFrame(table)));
  };
  ASSERT_EQ(append(FromJson<v1::Table>(
                R"({"columns": [{"name": "x", "numbers": {"values": [100000, "NaN"]}}]})")),
            absl::OkStatus());
  ASSERT_EQ(append(ToTable(ParseCsv("x\nA\n100000"))), absl::OkStatus());
  EXPECT_THAT(append(ToTable(ParseCsv("z\n1"))), IsRejectedWith(R"(columns "x", "z")"));
  const Frame frame = std::move(builder).BuildFrame();
  const FrameColumn& column = *UnwrapResult(frame.GetColumn("x"));
  EXPECT_THAT(column.dictionary, ElementsAre("100000", "A"));
  EXPECT_THAT(column.codes, ElementsAre(0, -1, 1, 0));
}

TEST(FrameBuilder, FillsColumnsAbsentFromSparseChunksWithMissingValues) {
  FrameBuilder builder;
  for (const char* csv : {"x,unused\na,1", "y\nb", "x\nc"}) {
    builder.AppendSparseRows(BuildFrame(ToTable(ParseCsv(csv))),
                             std::vector<std::string>{"x", "y", "z"});
  }
  const Frame frame = std::move(builder).BuildFrame();

  EXPECT_THAT(frame.ListColumnNames(), ElementsAre("x", "y"));
  EXPECT_THAT(frame.FindColumn("x")->codes, ElementsAre(0, -1, 1));
  EXPECT_THAT(frame.FindColumn("y")->codes, ElementsAre(-1, 0, -1));
}

TEST(Frame, KeepsTheOriginalRowNumbersThroughTwoSelections) {
  const Frame frame = BuildFrame(ToTable(ParseCsv("x\na\nb\nc")));
  const std::vector<std::string> names = {"x", "x"};

  const Frame reversed = UnwrapResult(frame.SelectRows(names, std::vector<size_t>{2, 1, 0}));
  const Frame last = UnwrapResult(reversed.SelectRows(names, std::vector<size_t>{0}));

  EXPECT_THAT(last.FindColumn("x")->codes, ElementsAre(2));
  EXPECT_EQ(last.GetRowNumber(0), 3);
}

TEST(Frame, FreesAColumnsCellsWhenItsLastCopyReleasesThem) {
  Frame frame = BuildFrame(ToTable(ParseCsv("x\na")));
  Frame copy = frame;
  const std::weak_ptr<const void> storage = frame.FindColumn("x")->storage;

  frame.ReleaseColumn("x");
  EXPECT_FALSE(storage.expired());
  copy.ReleaseColumn("x");
  EXPECT_TRUE(storage.expired());
}

TEST(Frame, RejectsMalformedColumns) {
  const auto count_rows = [](const std::string& second_column) {
    return CountRows(
               FromJson<v1::Table>(R"({"columns": [{"name": "x", "numbers": {"values": [1]}}, )" +
                                   second_column + "]}"))
        .status();
  };
  EXPECT_THAT(count_rows(R"({"name": "z", "numbers": {}})"),
              IsRejectedWith(R"("z": it has 0 rows)"));
  EXPECT_THAT(count_rows(R"({"name": "x", "numbers": {"values": [1]}})"),
              IsRejectedWith("two columns"));
  EXPECT_THAT(count_rows(R"({"name": "z", "texts": {"codes": [0]}})"), IsRejectedWith("code 0"));
  EXPECT_THAT(count_rows(R"({"name": "z"})"), IsRejectedWith("neither"));
}

TEST(Folds, KeepDuplicatesTogetherButSplitAHeavyGroup) {
  StringTable dataset = ParseCsv("x,w,y\n0,500,a\n0,100,b");
  for (int x = 1; x <= 20; ++x) {
    for (const char* label : {"a", "b"}) dataset.push_back({std::to_string(x), "1", label});
  }
  const TrainingSet training_set =
      UnwrapResult(ReadStringTable(dataset, R"("weight": "w")")).training_set;
  const Folds folds(training_set, 5, 0);
  for (int fold = 0; fold < 5; ++fold) {
    EXPECT_EQ(folds.GetHeldOutFraction(fold, 0), 0.2);
    EXPECT_NEAR(
        training_set.SelectSubset(folds.SelectHeldOutRows(fold, SelectScoredRows(training_set, 0)))
            .total_weight(),
        128, 1e-9);
    for (size_t row = 2; row < training_set.size(); row += 2) {
      EXPECT_EQ(folds.GetHeldOutFraction(fold, row), folds.GetHeldOutFraction(fold, row + 1));
    }
  }
}

TEST(Folds, TrainOnEveryClassIncludingSingleRowClasses) {
  const TrainingSet training_set =
      UnwrapResult(ReadStringTable(ParseCsv("x,y\n1,a\n2,a\n3,a\n4,b"))).training_set;
  const Folds folds(training_set, 5, 0);
  for (int fold = 0; fold < 5; ++fold) {
    EXPECT_THAT(training_set.SelectSubset(folds.SelectTrainingRows(fold)).SumClassWeights(),
                testing::Each(testing::Gt(0)));
  }
}

TEST(TrainingSet, SubsamplePreservesClassWeights) {
  const TrainingSet training_set =
      UnwrapResult(ReadStringTable(MakeApplicants(900, 1))).training_set;
  const TrainingSet subsample = training_set.SelectSubset(training_set.SubsampleRows(100, 0));
  EXPECT_LE(subsample.size(), 100);
  EXPECT_THAT(subsample.SumClassWeights(),
              testing::Pointwise(testing::DoubleNear(1e-9), {300, 600}));
}

TEST(Errors, QuoteEscapesAndTruncatesText) {
  EXPECT_EQ(QuoteText("é\n\"\x1b"), R"("é\n\"\033")");
  EXPECT_LT(QuoteText(std::string(5000, 'x')).size(), 70);
}

TEST(CanonicalOrder, MatchesLexicographicOrderWithMissingValuesLast) {
  constexpr double kMissingSortKey = std::numeric_limits<double>::infinity();
  constexpr std::array kCells = {-1e100, -2.5, -0.0,           0.0,
                                 5e-324, 7.0,  kUnknownNumber, -kUnknownNumber};
  std::mt19937_64 random(1);
  std::vector<TypedColumn> columns(4);
  std::vector<int32_t> labels;
  std::vector<double> weights;
  std::vector<std::vector<double>> keys(3000);
  std::map<std::vector<double>, double> expected;
  for (std::vector<double>& key : keys) {
    for (TypedColumn& column : columns) {
      const double cell = column.values.emplace_back(kCells[random() % kCells.size()]);
      key.push_back(std::isnan(cell) ? kMissingSortKey : cell);
    }
    key.push_back(labels.emplace_back(random() % 2));
    expected[key] += weights.emplace_back(1 + random() % 3);
  }

  const MergedRows merged = SortAndMergeRows(columns, labels, weights);

  ASSERT_EQ(merged.rows.size(), expected.size());
  for (size_t i = 0; const auto& [key, weight] : expected) {
    EXPECT_EQ(keys[merged.rows[i]], key);
    EXPECT_EQ(merged.weights[i++], weight);
  }
  for (size_t row = 0; row < keys.size(); ++row) {
    EXPECT_EQ(keys[merged.rows[merged.merged_indices[row]]], keys[row]);
  }
}

}  // namespace
}  // namespace minrisk
