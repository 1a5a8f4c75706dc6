// Tests scorecard training on seeded tables.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "absl/strings/str_cat.h"
#include "core/schema/cell.h"
#include "core/training/train.h"
#include "tbb/global_control.h"
#include "tbb/task_arena.h"
#include "tests/core/support.h"

namespace minrisk {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

v1::Model TrainScorecard(const StringTable& dataset, const std::string& extra_options = "") {
  return UnwrapResult(TrainOnTable(dataset, R"("family": "scorecard")" + extra_options));
}

class TestRandom {
 public:
  explicit TestRandom(uint64_t seed) : random_(seed) {}

  double DrawNormal() { return std::normal_distribution<double>()(random_); }
  bool DrawBernoulli(double p) { return std::bernoulli_distribution(p)(random_); }
  int DrawIndex(int count) { return std::uniform_int_distribution(0, count - 1)(random_); }
  std::string DrawLabel(double log_odds) {
    return DrawBernoulli(1 / (1 + std::exp(-log_odds))) ? "good" : "bad";
  }

 private:
  std::mt19937_64 random_;
};

// The odds of "good" increase with x only where z is above 0, and are highest at the special value
// -9. Missing values in z are evidence. `three_classes` adds a third class.
StringTable MakeInteractionTable(int rows, uint64_t seed, bool three_classes) {
  TestRandom random(seed);
  StringTable dataset = {{"home", "x", "z", "y"}};
  for (int i = 0; i < rows; ++i) {
    const bool is_special_value = random.DrawBernoulli(0.1);
    const bool owns = random.DrawBernoulli(0.5);
    const double x = random.DrawNormal();
    const double z = random.DrawNormal();
    std::string label =
        random.DrawLabel(is_special_value ? 2 : x * (1 + 2 * z) + (owns ? std::sin(3 * x) : 0) - z);
    if (three_classes && random.DrawBernoulli(x > 0 ? 0.4 : 0.1)) label = "worse";
    dataset.push_back({owns ? "own" : "rent", is_special_value ? "-9" : FormatNumber(x),
                       random.DrawBernoulli(0.1) ? "" : FormatNumber(z), label});
  }
  return dataset;
}

// Returns rows in the layout of MakeInteractionTable with `home` and `z` fixed. x starts below the
// special value and increases through the range of the other values.
EncodedRows MakeSweepRows(const FeatureLayout& layout, int32_t home, double z, int32_t z_missing) {
  EncodedRows rows(layout, kBlockRows);
  for (size_t i = 0; i < kBlockRows; ++i) {
    rows.numbers[0][i] = i == 0 ? -10 : static_cast<double>(i) / 40 - 3.2;
    rows.numbers[1][i] = z;
    rows.categories[0][i] = home;
    rows.categories[1][i] = z_missing;
  }
  return rows;
}

// Returns whether the log-odds of "good" against each other class are monotone in x in `direction`,
// for known, missing and unknown values of the other features.
bool IsMonotoneInX(const v1::Model& serialized, int direction) {
  const auto model = UnwrapResult(Model::Load(serialized));
  std::vector<std::pair<double, int32_t>> z_values = {{kUnknownNumber, 1},
                                                      {kUnknownNumber, kUnknownLevel}};
  for (int step = -15; step <= 15; ++step) z_values.emplace_back(step / 5.0, 0);
  for (const int32_t home : {0, 1, kUnknownLevel}) {
    for (const auto& [z, missing] : z_values) {
      const EncodedRows rows = MakeSweepRows(model->layout(), home, z, missing);
      const Columns<double> scores = model->ComputeLogScores(rows.block(0), {});
      for (size_t c = 0; c < scores.count(); ++c) {
        std::vector<double> log_odds(kBlockRows);
        std::transform(scores[1], scores[1] + kBlockRows, scores[c], log_odds.begin(),
                       [&](double good, double other) { return direction * (good - other); });
        if (!std::ranges::is_sorted(log_odds)) return false;
      }
    }
  }
  return true;
}

TEST(Scorecard, EnforcesMonotonicityExactlyWithPairsSpecialAndMissingValues) {
  for (const bool three_classes : {false, true}) {
    const StringTable dataset = MakeInteractionTable(1500, 1, three_classes);
    const v1::Model increasing =
        TrainScorecard(dataset, R"(, "settings": {"monotone": {"x": "DIRECTION_INCREASING"}})");
    const v1::Model decreasing = TrainScorecard(dataset, R"(, "settings": {"monotone":
        {"x": "DIRECTION_DECREASING", "z": "DIRECTION_DECREASING"}})");
    ASSERT_GT(increasing.scorecard().pairs_size(), 0);
    EXPECT_TRUE(IsMonotoneInX(increasing, 1));
    EXPECT_FALSE(IsMonotoneInX(increasing, -1));
    EXPECT_TRUE(IsMonotoneInX(decreasing, -1));
    EXPECT_FALSE(IsMonotoneInX(TrainScorecard(dataset), 1));
  }
}

TEST(Scorecard, RejectsAConstraintOnANonNumericFeature) {
  const auto train_with_constraint = [](const std::string& name) {
    return TrainOnTable(MakeApplicants(100, 2),
                        R"("family": "scorecard", "settings": {"monotone": {")" + name +
                            R"(": "DIRECTION_INCREASING"}})")
        .status();
  };
  EXPECT_THAT(train_with_constraint("incme"), IsRejectedWith(R"(Did you mean "income"?)"));
  EXPECT_THAT(train_with_constraint("home"), IsRejectedWith(R"("home", which is categorical)"));
}

TEST(Scorecard, ContributionsSumToLogScoresMinusTheAllMissingBaseline) {
  const auto model = UnwrapResult(Model::Load(TrainScorecard(MakeInteractionTable(1000, 3, true))));
  const EncodedRows rows = MakeSweepRows(model->layout(), 1, 0.7, 0);
  EncodedRows unknown(model->layout(), 1);
  for (const FeatureLayout::Feature& feature : model->layout().features)
    unknown.MarkMissing(feature);
  const Columns<double> base = model->ComputeLogScores(unknown.block(0), {});
  const Columns<double> scores = model->ComputeLogScores(rows.block(0), {});
  const Columns<double> contributions = model->ComputeContributions(rows.block(0));
  for (size_t c = 0; c < 3; ++c) {
    for (size_t i = 0; i < rows.size(); ++i) {
      EXPECT_NEAR(
          base[c][0] + contributions[c][i] + contributions[3 + c][i] + contributions[6 + c][i],
          scores[c][i], 1e-9);
    }
  }
}

TEST(Scorecard, AssignsAnUnknownValueTheMeanTrainingScore) {
  const StringTable training = MakeInteractionTable(1000, 4, false);
  const v1::Model model = TrainScorecard(training);
  StringTable queries = {{"home", "x", "z"}, {"own", "", "1"}};
  for (size_t i = 1; i < training.size(); ++i) queries.push_back({"own", training[i][1], "1"});
  std::vector<double> log_odds = PredictClassPosteriors(model, queries, "good");
  for (double& p : log_odds) p = std::log(p / (1 - p));
  EXPECT_NEAR(log_odds[0], std::accumulate(log_odds.begin() + 1, log_odds.end(), 0.0) / 1000, 1e-8);
}

TEST(Scorecard, RecoversTheBadRateOfEachCellOfTwoBinaryFeatures) {
  using Rates = std::array<double, 4>;
  for (const Rates& rates : {Rates{0.1, 0.9, 0.9, 0.1}, Rates{0.02, 0.1, 0.2, 0.7}}) {
    StringTable dataset = {{"a", "b", "y"}};
    for (int i = 0; i < 10'000; ++i) {
      dataset.push_back({i % 4 < 2 ? "0" : "1", i % 2 == 0 ? "no" : "yes",
                         i / 4 % 100 < std::lround(100 * rates[i % 4]) ? "bad" : "good"});
    }
    EXPECT_THAT(PredictClassPosteriors(TrainScorecard(dataset),
                                       ParseCsv("a,b\n0,no\n0,yes\n1,no\n1,yes"), "bad"),
                Pointwise(DoubleNear(0.005), rates));
  }
}

TEST(Scorecard, ScoresASpecialValueSeparatelyFromAdjacentValues) {
  TestRandom random(5);
  StringTable dataset = {{"x", "y"}};
  for (int i = 0; i < 10'000; ++i) {
    const bool is_special_value = i % 50 < 2;
    const double x = is_special_value ? 999 * (i % 50) : random.DrawNormal();
    dataset.push_back({FormatNumber(x), random.DrawLabel(is_special_value ? -2 : 2 + x / 2)});
  }
  EXPECT_THAT(PredictClassPosteriors(TrainScorecard(dataset), ParseCsv("x\n-0.1\n0\n0.1\n2.5\n999"),
                                     "good"),
              Pointwise(DoubleNear(0.1), {0.88, 0.12, 0.88, 0.96, 0.12}));
}

TEST(Scorecard, PreservesAStepInAPairGivenEnoughRows) {
  TestRandom random(8);
  StringTable dataset = {{"x", "z", "y"}};
  for (int i = 0; i < 60'000; ++i) {
    const double x = random.DrawNormal();
    const double z = random.DrawNormal();
    dataset.push_back({FormatNumber(x), FormatNumber(z), random.DrawLabel(x > 0 ? 2 * z : 0)});
  }
  EXPECT_THAT(PredictClassPosteriors(TrainScorecard(dataset),
                                     ParseCsv("x,z\n-0.25,1\n0.25,1\n-0.25,-1\n0.25,-1"), "good"),
              Pointwise(DoubleNear(0.06), {0.5, 0.88, 0.5, 0.12}));
}

TEST(Scorecard, RespectsThePairLimitAndSelectsTheInteractingPair) {
  const StringTable dataset = MakeInteractionTable(2000, 6, false);
  EXPECT_EQ(TrainScorecard(dataset, R"(, "settings": {"pairs": 0})").scorecard().pairs_size(), 0);
  const v1::Scorecard scorecard =
      TrainScorecard(dataset, R"(, "settings": {"pairs": 1})").scorecard();
  ASSERT_EQ(scorecard.pairs_size(), 1);
  EXPECT_EQ(scorecard.pairs(0).rows().feature() + scorecard.pairs(0).columns().feature(), "xz");
}

TEST(Scorecard, BoundsPairTableSizeWithThousandsOfLevels) {
  TestRandom random(7);
  StringTable dataset = {{"shop", "town", "x", "y"}};
  for (int i = 0; i < 8000; ++i) {
    const int town = random.DrawBernoulli(0.3) ? 0 : random.DrawIndex(2000);
    const double x = random.DrawNormal();
    dataset.push_back({absl::StrCat("s", random.DrawIndex(2000)), absl::StrCat("t", town),
                       FormatNumber(x), random.DrawLabel(town == 0 ? -2 * x : 2 * x)});
  }
  const v1::Model model = TrainScorecard(dataset);
  for (const v1::PairTable& pair : model.scorecard().pairs()) EXPECT_LE(pair.log_odds_size(), 2000);
  EXPECT_THAT(PredictClassPosteriors(model, ParseCsv("shop,town,x\ns1,t0,1\ns1,t1,1"), "good"),
              Pointwise(DoubleNear(0.15), {0.12, 0.88}));
}

TEST(Scorecard, SeparatesManyClasses) {
  const auto make_table = [](int rows, uint64_t seed) {
    TestRandom random(seed);
    StringTable dataset = {{"u", "v", "y"}};
    for (int i = 0; i < rows; ++i) {
      const auto [u, v] = std::div(i % 26, 5);
      dataset.push_back({FormatNumber(u + random.DrawNormal() / 8),
                         FormatNumber(v + random.DrawNormal() / 8), absl::StrCat("c", i % 26)});
    }
    return dataset;
  };
  const std::vector<double> p =
      PredictClassPosteriors(TrainScorecard(make_table(1300, 8)), make_table(26, 9), "c12");
  for (size_t i = 0; i < p.size(); ++i) EXPECT_NEAR(p[i], i == 12 ? 1 : 0, 0.2) << i;
}

TEST(Scorecard, DoesNotOverfitNoiseWithLargeRowWeights) {
  TestRandom random(10);
  StringTable dataset(1);
  for (int f = 0; f < 20; ++f) dataset[0].push_back(absl::StrCat("x", f));
  dataset[0].insert(dataset[0].end(), {"w", "y"});
  for (int i = 0; i < 1000; ++i) {
    std::vector<std::string>& row = dataset.emplace_back(20);
    std::ranges::generate(row, [&] { return FormatNumber(random.DrawNormal()); });
    row.insert(row.end(), {"100", random.DrawLabel(0)});
  }
  for (const char* const options : {"", R"(, "weight": "w")"}) {
    EXPECT_NEAR(TrainScorecard(dataset, options).training().out_of_fold().log_loss(), std::log(2),
                0.005);
  }
}

TEST(Scorecard, IsBitIdenticalOnAnyNumberOfThreadsWhenRowsAreSummedInChunks) {
  const StringTable dataset = MakeApplicants(35'000, 11);
  const tbb::global_control parallelism_limit(tbb::global_control::max_allowed_parallelism, 4);
  const auto train_on_threads = [&](int thread_count) {
    return tbb::task_arena(thread_count).execute([&] {
      return TrainScorecard(dataset).SerializeAsString();
    });
  };
  EXPECT_TRUE(train_on_threads(1) == train_on_threads(4));
}

TEST(TextbookScorecard, IsTheMaximumLikelihoodFitWithNoPairs) {
  const StringTable dataset =
      ParseCsv("x,w,y\n1,1,bad\n1,3,good\n2,2,bad\n2,1,good\n3,1,bad\n3,9,good");
  EXPECT_THAT(
      PredictClassPosteriors(TrainScorecard(dataset, R"(, "textbook": true, "weight": "w")"),
                             ParseCsv("x\n1\n2\n3"), "bad"),
      Pointwise(DoubleNear(1e-4), {1.0 / 4, 2.0 / 3, 1.0 / 10}));
  EXPECT_THAT(
      TrainOnTable(dataset, R"("family": "scorecard", "textbook": true, "settings": {"pairs": 1})")
          .status(),
      IsRejectedWith("no pair tables"));
}

TEST(Scorecard, SearchesOnASubsampleOfALargeTableAndFitsAllRows) {
  constexpr int kRows = 400'000;
  TestRandom random(1);
  auto chunk = FromJson<v1::Table>(R"({"columns": [{"name": "x"}, {"name": "y"}]})");
  for (int row = 0; row < kRows; ++row) {
    const double x = random.DrawNormal();
    chunk.mutable_columns(0)->mutable_numbers()->add_values(x);
    chunk.mutable_columns(1)->mutable_numbers()->add_values(
        random.DrawBernoulli(x > 0 ? 0.4 : 0.1) ? 1 : 0);
  }
  const Frame table = BuildFrame(chunk);

  const v1::Model model =
      UnwrapResult(TrainModel(table, FromJson<v1::TrainOptions>(R"({"label": "y"})")));

  EXPECT_EQ(model.training().rows(), kRows);
  EXPECT_NEAR(model.training().out_of_fold().rows(), 250'000, 40'000);
  EXPECT_THAT(PredictClassPosteriors(model, ParseCsv("x\n-1\n1"), "1"),
              Pointwise(DoubleNear(0.01), {0.1, 0.4}));
}

}  // namespace
}  // namespace minrisk
