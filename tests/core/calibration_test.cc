// Tests calibration, the normal-score transform and the training summary.

#include "core/models/calibration.h"

#include <cmath>
#include <random>

#include "core/models/families.h"
#include "core/schema/cell.h"
#include "core/schema/number_map.h"
#include "tests/core/support.h"

namespace minrisk {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

// Returns scores whose true log-odds are `slope` * (score difference) + `offset`.
ScoredRows MakeMiscalibratedRows(size_t size, double slope, double offset) {
  std::mt19937_64 random(size);
  ScoredRows rows{Columns<double>(2, size), {}, std::vector<double>(size, 1)};
  for (size_t i = 0; i < size; ++i) {
    rows.values[1][i] = std::normal_distribution<double>(0, 5)(random);
    const double p = 1 / (1 + std::exp(-slope * rows.values[1][i] - offset));
    rows.labels.push_back(std::bernoulli_distribution(p)(random) ? 1 : 0);
  }
  return rows;
}

constexpr std::array kUniformPriors = {0.5, 0.5};

TEST(Calibration, RecoversTheTrueSlopeAndOffset) {
  const v1::Calibration fitted =
      FitCalibration(MakeMiscalibratedRows(20'000, 0.2, -1), kUniformPriors);
  EXPECT_NEAR(fitted.slope(), 0.2, 0.015);
  EXPECT_NEAR(fitted.offsets(1) - fitted.offsets(0), -1, 0.06);
}

TEST(Calibration, StaysNearIdentityForSmallTotalWeight) {
  ScoredRows rows = MakeMiscalibratedRows(100, 0.2, -1);
  rows.weights.assign(100, 0.001);
  EXPECT_NEAR(FitCalibration(rows, kUniformPriors).slope(), 1, 0.05);
}

TEST(Calibration, NeverReversesTheScores) {
  const v1::Calibration fitted = FitCalibration(MakeMiscalibratedRows(2000, -1, 0), kUniformPriors);
  EXPECT_EQ(fitted.slope(), 0);
  EXPECT_NEAR(fitted.offsets(0), fitted.offsets(1), 0.15);
}

TEST(Calibration, CorrectsNaiveBayesForFourDuplicateFeatures) {
  StringTable dataset = ParseCsv("a,b,c,d,y");
  for (const auto& row : MakeApplicants(3000, 1)) {
    if (row[3] != "y") dataset.push_back({row[2], row[2], row[2], row[2], row[3]});
  }
  const v1::Model model = UnwrapResult(TrainOnTable(dataset, R"("family": "naive_bayes")"));
  EXPECT_NEAR(model.calibration().slope(), 0.25, 0.02);
  EXPECT_FALSE(UnwrapResult(TrainOnTable(dataset, R"("family": "naive_bayes", "textbook": true)"))
                   .has_calibration());
}

TEST(NormalScores, AreStrictlyIncreasingInvertibleAndPreserveOutliers) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    std::mt19937_64 random(seed);
    std::vector<double> values(2 + seed * seed);
    for (double& value : values) {
      // Skewed values, with a fraction of zeros and few or many ties.
      const double draw = std::lognormal_distribution<double>(1, 1.5)(random);
      value = seed % 2 == 0 ? draw : std::ceil(draw);
      if (std::bernoulli_distribution(0.02 * seed)(random)) value = 0;
    }
    const NumberMap map = UnwrapResult(NumberMap::LoadFromProto(
        FitNormalScores(values.data(), std::vector<double>(values.size(), 1))));
    const double max_value = std::ranges::max(values);
    std::vector<double> inputs = {-1000 * max_value, -1};
    for (int step = 0; step <= 50; ++step) inputs.push_back(max_value * step / 40);
    inputs.push_back(1000 * max_value);
    std::vector<double> scores(inputs.size());
    map.EncodeValues(inputs, scores.data());
    EXPECT_EQ(std::ranges::adjacent_find(scores, std::greater_equal()), scores.end()) << seed;
    EXPECT_LT(scores.front(), -100) << seed;
    EXPECT_GT(scores.back(), 100) << seed;
    for (size_t i = 0; i < inputs.size(); ++i) {
      EXPECT_NEAR(map.DecodeValue(scores[i]), inputs[i], 1e-6 * max_value) << seed;
    }
  }
}

TEST(NormalScores, AreSelectedForSkewedButNotGaussianData) {
  const auto get_training_warnings = [](double (*transform)(double)) {
    std::mt19937_64 random(1);
    StringTable dataset = ParseCsv("x,y");
    for (int i = 0; i < 3000; ++i) {
      const double z = std::normal_distribution<double>(i % 2 * 2, 1)(random);
      dataset.push_back({FormatNumber(transform(z)), i % 2 == 0 ? "a" : "b"});
    }
    return UnwrapResult(TrainOnTable(dataset, R"("family": "naive_bayes")")).training().notes();
  };
  EXPECT_THAT(get_training_warnings([](double z) { return std::exp(2 * z); }),
              Contains(HasSubstr("normal scores")));
  EXPECT_THAT(get_training_warnings([](double z) { return z; }),
              Not(Contains(HasSubstr("normal scores"))));
}

class TwoBinaryFeaturesTest : public testing::TestWithParam<std::string> {
 protected:
  // 10,000 rows in four cells of unequal size.
  static void ExpectRecoveredBadRates(const std::array<double, 4>& bad_rates,
                                      const std::string& zero, const std::string& one,
                                      double tolerance) {
    const StringTable cells = {{"p", "q"}, {zero, zero}, {zero, one}, {one, zero}, {one, one}};
    constexpr std::array kRows = {4200, 2800, 1800, 1200};
    StringTable dataset = ParseCsv("p,q,y");
    for (size_t cell = 0; cell < 4; ++cell) {
      for (int i = 0; i < kRows[cell]; ++i) {
        dataset.push_back(cells[cell + 1]);
        dataset.back().emplace_back(i < bad_rates[cell] * kRows[cell] ? "bad" : "good");
      }
    }
    const v1::Model model =
        UnwrapResult(TrainOnTable(dataset, R"("family": ")" + GetParam() + "\""));
    EXPECT_THAT(PredictClassPosteriors(model, cells, "bad"),
                testing::Pointwise(testing::DoubleNear(tolerance), bad_rates));
  }
};

TEST_P(TwoBinaryFeaturesTest, RecoversBadRatesThatAreAdditiveInLogOdds) {
  // Odds of 1/19, doubled by q and tripled by p.
  const std::array rates = {1 / 20.0, 2 / 21.0, 3 / 22.0, 6 / 25.0};
  ExpectRecoveredBadRates(rates, "no", "yes", 0.01);
  ExpectRecoveredBadRates(rates, "0", "1", 0.02);
}

class FeatureInteractionTest : public TwoBinaryFeaturesTest {};

TEST_P(FeatureInteractionTest, RecoversArbitraryBadRates) {
  ExpectRecoveredBadRates({0.1, 0.6, 0.5, 0.05}, "no", "yes", 0.02);
  ExpectRecoveredBadRates({0.1, 0.6, 0.5, 0.05}, "0", "1", 0.02);
}

INSTANTIATE_TEST_SUITE_P(All, TwoBinaryFeaturesTest, testing::ValuesIn(ListFamilyNames()),
                         [](const auto& family) { return family.param; });

INSTANTIATE_TEST_SUITE_P(Flexible, FeatureInteractionTest,
                         testing::Values("gmm", "knn", "parzen", "scorecard"),
                         [](const auto& family) { return family.param; });

TEST(TrainingSummary, HashesTheDataAndProfilesEachFeature) {
  StringTable dataset = MakeApplicants(300, 1);
  const auto compute_summary = [&] {
    return UnwrapResult(TrainOnTable(dataset, R"("family": "naive_bayes")")).training();
  };
  const v1::TrainingSummary summary = compute_summary();
  EXPECT_NEAR(summary.out_of_fold().rows(), 300, 1e-9);
  for (const v1::FeatureProfile& profile : summary.profiles()) {
    double fraction = 0;
    double bad_rate = 0;
    for (const v1::ProfileBin& bin : profile.bins()) {
      fraction += bin.share();
      bad_rate += bin.share() * bin.bad_rate();
    }
    EXPECT_NEAR(fraction, 1, 1e-12) << profile.name();
    EXPECT_NEAR(bad_rate, 1 / 3.0, 1e-12) << profile.name();
  }
  dataset[7][0] = "31.5";
  EXPECT_NE(compute_summary().data_hash(), summary.data_hash());
}

TEST(TrainingSummary, HasChanceLevelOutOfFoldAucOnNoise) {
  std::mt19937_64 random(1);
  StringTable dataset = MakeApplicants(600, 1);
  for (size_t i = 1; i < dataset.size(); ++i) dataset[i][3] = random() % 2 == 0 ? "good" : "bad";
  const StringTable original = dataset;
  dataset.insert(dataset.end(), original.begin() + 1, original.end());  // Duplicates must not leak.
  const v1::Model model =
      UnwrapResult(TrainOnTable(dataset, R"("family": "parzen", "settings": {"width": 0.01})"));
  EXPECT_NEAR(model.training().out_of_fold().auc(), 0.5, 0.07);
}

TEST(TrainingSummary, IsNotInflatedBySamplingWeights) {
  std::mt19937_64 random(1);
  StringTable dataset = ParseCsv("x,z,w,y");
  for (int i = 0; i < 300; ++i) {
    dataset.push_back({absl::StrCat(random() % 9999), absl::StrCat(random() % 9999), "25",
                       random() % 2 == 0 ? "a" : "b"});
  }
  for (const char* family : {"scorecard", "gmm", "knn", "parzen"}) {
    const v1::Model model = UnwrapResult(
        TrainOnTable(dataset, absl::StrCat(R"("weight": "w", "family": ")", family, "\"")));
    EXPECT_LT(model.training().out_of_fold().auc(), 0.65) << family;
  }
}

TEST(TrainingSummary, DoesNotScoreTheOnlyRowOfAClass) {
  for (const std::string& family : ListFamilyNames()) {
    const std::string options = R"("family": ")" + family + "\"";
    EXPECT_FALSE(
        UnwrapResult(TrainOnTable(ParseCsv("x,y\n1,a\n2,b"), options)).training().has_out_of_fold())
        << family;
    EXPECT_EQ(UnwrapResult(TrainOnTable(ParseCsv("x,y\n1,a\n2,a\n3,a\n9,b"), options))
                  .training()
                  .out_of_fold()
                  .rows(),
              3)
        << family;
  }
}

TEST(GoodClass, IsNeverInferredForAMonotoneConstraint) {
  const StringTable dataset = ParseCsv("x,y\n1,1\n2,1\n3,0\n4,1");
  EXPECT_THAT(UnwrapResult(TrainOnTable(dataset)).training().notes(),
              Contains(HasSubstr(R"(indicates "1")")));
  EXPECT_THAT(
      TrainOnTable(dataset, R"("settings": {"monotone": {"x": "DIRECTION_INCREASING"}})").status(),
      IsRejectedWith("good_class"));
  EXPECT_EQ(UnwrapResult(TrainOnTable(ParseCsv("x,y\n1,bad\n2,bad\n3,repaid"))).good_class(),
            "repaid");
}

}  // namespace
}  // namespace minrisk
