// Tests scoring and validation of serialized scorecards.

#include <cmath>
#include <functional>
#include <limits>

#include "absl/strings/str_cat.h"
#include "tests/core/support.h"

namespace minrisk {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

v1::Model MakeExampleScorecard() {
  return FromJson<v1::Model>(R"({
    "format_version": 1, "classes": ["bad", "good"], "priors": [0.5, 0.5],
    "features": [{"name": "age", "number": {}},
                 {"name": "home", "category": {"levels": ["own", "rent"]}},
                 {"name": "income", "number": {}, "missing_is_evidence": true}],
    "scorecard": {
      "intercept": [1],
      "tables": [{"edges": [30, 50], "shares": [0.25, 0.5, 0.25], "log_odds": [-0.5, 0.1, 0.3]},
                 {"shares": [0.5, 0.5], "log_odds": [0.2, -0.2]},
                 {"edges": [1000], "shares": [0.4, 0.4, 0.2], "log_odds": [0.01, 0.02, -0.06]}],
      "pairs": [{"rows": {"feature": "age", "groups": [0, 1, 1]},
                 "columns": {"feature": "home", "groups": [0, 1]},
                 "log_odds": [3, -3, -1, 1]}]}})");
}

std::vector<double> ComputeGoodLogOdds(const v1::Model& model, const StringTable& dataset) {
  std::vector<double> log_odds = PredictClassPosteriors(model, dataset, "good");
  for (double& p : log_odds) p = std::log(p / (1 - p));
  return log_odds;
}

TEST(ScorecardScorer, SumsOneEntryPerTableAndAssignsAnEdgeToTheUpperBin) {
  EXPECT_THAT(ComputeGoodLogOdds(MakeExampleScorecard(),
                                 ParseCsv("age,home,income\n29,own,0\n30,rent,1000\n1e300,own,")),
              Pointwise(DoubleNear(1e-12), {1 - 0.5 + 0.2 + 0.01 + 3, 1 + 0.1 - 0.2 + 0.02 + 1,
                                            1 + 0.3 + 0.2 - 0.06 - 1}));
}

TEST(ScorecardScorer, AddsZeroForARareMissingValueOrAnUnseenLevel) {
  EXPECT_THAT(
      ComputeGoodLogOdds(MakeExampleScorecard(), ParseCsv("age,home,income\n,own,0\n29,boat,0")),
      Pointwise(DoubleNear(1e-12), {1 + 0.2 + 0.01, 1 - 0.5 + 0.01}));
}

TEST(ScorecardScorer, AttributesTheMainEffectAndHalfOfEachPairToAFeature) {
  const auto model = UnwrapResult(Model::Load(MakeExampleScorecard()));
  EncodedRows rows(model->layout(), 1);
  rows.numbers[0][0] = 29;
  rows.MarkMissing(model->layout().features[2]);
  const Columns<double> contributions = model->ComputeContributions(rows.block(0));
  EXPECT_DOUBLE_EQ(contributions[1][0] - contributions[0][0], -0.5 + 1.5);
  EXPECT_DOUBLE_EQ(contributions[3][0] - contributions[2][0], 0.2 + 1.5);
  EXPECT_EQ(contributions[5][0] - contributions[4][0], 0);
}

TEST(ScorecardScorer, MatchesPerRowScoresOnABlockOfManyFeatures) {
  constexpr int kFeatures = 100;
  auto model = FromJson<v1::Model>(R"({"format_version": 1, "classes": ["bad", "good"],
      "priors": [0.5, 0.5], "scorecard": {"intercept": [0]}})");
  StringTable dataset(1 + kBlockRows);
  std::vector<double> expected(kBlockRows);
  for (int f = 0; f < kFeatures; ++f) {
    dataset[0].push_back(absl::StrCat("x", f));
    *model.add_features() =
        FromJson<v1::Feature>(absl::StrCat(R"({"number": {}, "name": "x)", f, "\"}"));
    *model.mutable_scorecard()->add_tables() = FromJson<v1::FeatureTable>(
        absl::StrCat(R"({"shares": [0.5, 0.5], "log_odds": [0, 0.01], "edges": [)", 2 * f, "]}"));
    for (size_t row = 0; row < kBlockRows; ++row) {
      dataset[1 + row].push_back(absl::StrCat(row));
      if (static_cast<int>(row) >= 2 * f) expected[row] += 0.01;
    }
  }
  EXPECT_THAT(ComputeGoodLogOdds(model, dataset), Pointwise(DoubleNear(1e-12), expected));
}

TEST(ScorecardScorer, RejectsAnInvalidModelWithTheErrorLocation) {
  using ScorecardProto = v1::Scorecard;
  constexpr double kMissingValue = std::numeric_limits<double>::quiet_NaN();
  const std::vector<std::pair<std::function<void(ScorecardProto&)>, std::string>> error_cases = {
      {[](ScorecardProto& c) { c.add_intercept(0); }, "intercept"},
      {[](ScorecardProto& c) { c.set_intercept(0, 1e308); }, "intercept must lie within"},
      {[](ScorecardProto& c) { c.mutable_tables()->RemoveLast(); }, "tables"},
      {[](ScorecardProto& c) { c.mutable_tables(0)->set_edges(1, 30); },
       R"("age": edges must ascend)"},
      {[](ScorecardProto& c) { c.mutable_tables(0)->set_edges(1, kMissingValue); },
       R"("age": edges)"},
      {[](ScorecardProto& c) { c.mutable_tables(1)->add_edges(1); },
       R"("home": edges are for numbers)"},
      {[](ScorecardProto& c) { c.mutable_tables(1)->set_shares(0, 0.6); }, R"("home": shares)"},
      {[](ScorecardProto& c) { c.mutable_tables(2)->add_log_odds(0); }, R"("income": log_odds)"},
      {[](ScorecardProto& c) { c.mutable_pairs(0)->mutable_rows()->set_feature("sex"); },
       R"(feature "sex")"},
      {[](ScorecardProto& c) { c.mutable_pairs(0)->mutable_rows()->add_groups(0); },
       "rows: groups"},
      {[](ScorecardProto& c) { c.mutable_pairs(0)->mutable_rows()->set_groups(0, -1); },
       "from 0 to 2"},
      {[](ScorecardProto& c) { c.mutable_pairs(0)->mutable_columns()->set_groups(0, 2); },
       "from 0 to 1"},
      {[](ScorecardProto& c) { *c.mutable_pairs(0)->mutable_columns() = c.pairs(0).rows(); },
       "same feature"},
      {[](ScorecardProto& c) { c.mutable_pairs(0)->add_log_odds(0); }, "pairs[0]: log_odds"},
  };
  for (const auto& [corrupt, message] : error_cases) {
    v1::Model model = MakeExampleScorecard();
    corrupt(*model.mutable_scorecard());
    EXPECT_THAT(Model::Load(model).status(), IsRejectedWith(message));
  }
}

}  // namespace
}  // namespace minrisk
