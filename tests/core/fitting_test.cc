#include <cmath>
#include <map>
#include <numbers>
#include <random>

#include "core/models/gaussian/mixture_fit.h"
#include "core/models/knn/neighbor_index.h"
#include "core/models/parzen/window.h"
#include "core/schema/training_table.h"
#include "tests/core/support.h"

namespace minrisk {
namespace {

// Columns: age and income are numeric; home and "income is missing" are categorical.
TrainingSet MakeApplicantTrainingSet(int rows, uint64_t seed) {
  const Frame table = BuildFrame(ToTable(MakeApplicants(rows, seed)));
  v1::TrainOptions options;
  options.set_label("y");
  return UnwrapResult(ReadTrainingTable(table, UnwrapResult(ReadWeights(table, "")), options, {}))
      .training_set;
}

struct MixtureTestCase {
  const char* name;
  MixtureSettings settings;
};

class MixtureFitTest : public testing::TestWithParam<MixtureTestCase> {};

TEST_P(MixtureFitTest, EmNeverDecreasesThePenalizedLikelihood) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const TrainingSet training_set = MakeApplicantTrainingSet(300, seed);
    MixturePrior prior = MakeMixturePrior(training_set, {}, 5);
    prior.ridge = seed % 2 == 0 ? 0 : 10;
    MixtureProblem problem(training_set, training_set.layout, prior, GetParam().settings);
    problem.max_iterations = 60;
    problem.tolerance = -1;
    const MixtureFit fit = UnwrapResult(FitMixture(problem, 4, seed, {}));
    ASSERT_GT(fit.trace.size(), 60);
    for (size_t i = 1; i < fit.trace.size(); ++i) EXPECT_GE(fit.trace[i], fit.trace[i - 1] - 1e-12);
  }
}

TEST_P(MixtureFitTest, ChoosesOneComponentPerCluster) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  for (const int clusters : {1, 2, 3}) {
    TrainingSet training_set{
        {},
        {.features = {}, .numeric_count = 2, .level_counts = {}, .vocabulary_sizes = {}},
        1,
        std::vector<int32_t>(600)};
    training_set.rows = EncodedRows(training_set.layout, 600);
    training_set.weights.assign(600, 1);
    for (int i = 0; i < 600; ++i) {
      training_set.rows.numbers[0][i] = 6 * (i % clusters) + normal(random);
      training_set.rows.numbers[1][i] = normal(random);
    }
    const MixturePrior prior = MakeMixturePrior(training_set, {}, 2);
    EXPECT_EQ(UnwrapResult(ChooseComponentCount(
                  {training_set, training_set.layout, prior, GetParam().settings}, 8, 0, {})),
              clusters);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Forms, MixtureFitTest,
    testing::Values(MixtureTestCase{"full", {.covariance = v1::COVARIANCE_FULL}},
                    MixtureTestCase{"diagonal", {.covariance = v1::COVARIANCE_DIAGONAL}},
                    MixtureTestCase{"spherical", {.covariance = v1::COVARIANCE_SPHERICAL}},
                    MixtureTestCase{"shared", {.covariance = v1::COVARIANCE_SHARED}},
                    MixtureTestCase{
                        "kmeans",
                        {.covariance = v1::COVARIANCE_SPHERICAL, .method = v1::METHOD_KMEANS}},
                    MixtureTestCase{"soft_kmeans",
                                    {.covariance = v1::COVARIANCE_SPHERICAL,
                                     .method = v1::METHOD_SOFT_KMEANS}}),
    [](const auto& param_info) { return param_info.param.name; });

TEST(Em, RecoversACorrelationWithValuesMissingAtRandom) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  constexpr size_t kRows = 20'000;
  TrainingSet training_set{
      {},
      {.features = {}, .numeric_count = 2, .level_counts = {}, .vocabulary_sizes = {}},
      1,
      std::vector<int32_t>(kRows)};
  training_set.rows = EncodedRows(training_set.layout, kRows);
  training_set.weights.assign(kRows, 1);
  for (size_t i = 0; i < kRows; ++i) {
    const double x = training_set.rows.numbers[0][i] = normal(random);
    training_set.rows.numbers[1][i] = x > 0.3 ? kUnknownNumber : 0.8 * x + 0.6 * normal(random);
  }
  const MixturePrior prior = MakeMixturePrior(training_set, {}, 1);
  const v1::Component fitted =
      UnwrapResult(
          FitMixture(
              {training_set,
               training_set.layout,
               prior,
               {.covariance = v1::COVARIANCE_FULL, .max_iterations = 200, .tolerance = 1e-8}},
              1, 0, {}))
          .mixture.components(0);
  EXPECT_NEAR(fitted.mean(1), 0, 0.04);
  EXPECT_THAT(fitted.covariance(),
              testing::Pointwise(testing::DoubleNear(0.05), {1.0, 0.8, 0.8, 1.0}));
}

TEST(KernelWindow, MarginalizesACoordinateInAnyDimension) {
  for (const v1::Kernel kernel : {v1::KERNEL_RECTANGULAR, v1::KERNEL_TRIANGULAR,
                                  v1::KERNEL_EPANECHNIKOV, v1::KERNEL_QUARTIC}) {
    const KernelWindow window(kernel, 40);
    EXPECT_NEAR(window.ComputeLogDensity(0, 0), 0, 1e-12);
    for (size_t known_count = 1; known_count <= 40; ++known_count) {
      for (const double square : {0.01, 0.3, 0.7}) {
        // With x = radius * sin(angle), the integrand is smooth up to the boundary.
        const double radius = std::sqrt(1 - square);
        double integral = 0;
        for (int step = 0; step < 400; ++step) {
          const double angle = (step + 0.5) / 400 * std::numbers::pi / 2;
          const double x = radius * std::sin(angle);
          integral += std::exp(window.ComputeLogDensity(square + x * x, known_count)) * radius *
                      std::cos(angle);
        }
        EXPECT_NEAR(std::log(integral * std::numbers::pi / 400),
                    window.ComputeLogDensity(square, known_count - 1), 1e-5)
            << kernel << " " << known_count << " " << square;
      }
    }
  }
}

TEST(Parzen, ChoosesANarrowerWidthForFinerStripes) {
  const auto fit_width = [](int stripe_width) {
    StringTable dataset = ParseCsv("x,y");
    for (int x = 0; x < 600; ++x) {
      // Every seventh label is flipped, so the smallest width is not trivially optimal.
      dataset.push_back(
          {std::to_string(x), (x / stripe_width % 2 == 0) == (x % 7 == 0) ? "a" : "b"});
    }
    const v1::Model model =
        UnwrapResult(TrainOnTable(dataset, R"("family": "parzen", "textbook": true)"));
    return model.generative().densities(0).parzen().widths(0);
  };
  EXPECT_LT(fit_width(30), fit_width(300));
}

TEST(Lda, UsesADiagonalCovarianceWhenColumnsFarExceedRows) {
  std::mt19937_64 random(1);
  StringTable dataset(11);
  for (size_t i = 0; i < dataset.size(); ++i) {
    for (int j = 0; j < 1500; ++j) {
      dataset[i].push_back(i == 0 ? absl::StrCat("x", j)
                                  : absl::StrCat(random() % 100 + i % 2 * 30));
    }
    dataset[i].push_back(i == 0 ? "y" : absl::StrCat(i % 2));
  }
  const v1::Model model = UnwrapResult(TrainOnTable(dataset, R"("family": "lda")"));
  const auto get_variances = [&](int c) {
    return model.generative().densities(c).mixture().components(0).variances();
  };
  EXPECT_EQ(get_variances(0).size(), 1500);
  EXPECT_THAT(get_variances(0), testing::ElementsAreArray(get_variances(1)));
  EXPECT_EQ(model.training().out_of_fold().auc(), 1);
  EXPECT_THAT(TrainOnTable(dataset, R"("family": "lda", "textbook": true)").status(),
              IsRejectedWith("diagonal"));
}

TEST(Knn, SplitsRemainingVotesAmongTiedNeighbors) {
  // One neighbor at distance 0.1, then four at 1, three of them "a", which split the other two
  // votes.
  const StringTable dataset = ParseCsv("x,w,y\n0.1,1,b\n1,2,a\n-1,1,a\n-1,1,b\n9,1,b");
  const v1::Model model = UnwrapResult(TrainOnTable(
      dataset, R"("family": "knn", "weight": "w", "textbook": true, "settings": {"k": 3})"));
  EXPECT_NEAR(PredictRow(model, R"({"x": 0})").posterior().at("a"), 2 * 0.75 / 3, 1e-12);
}

TEST(Knn, FindsTheSameNeighborsAsAFullSort) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> uniform;
  const FeatureLayout layout{
      .features = {}, .numeric_count = 1, .level_counts = {}, .vocabulary_sizes = {}};
  WeightedRows points{EncodedRows(layout, 3000), {}};
  for (size_t i = 0; i < 3000; ++i) {
    points.rows.numbers[0][i] = std::round(1000 * uniform(random));  // With ties.
    points.weights.push_back(0.1 + 2 * uniform(random));
  }
  const NeighborIndex index(points, layout, v1::DISTANCE_MANHATTAN);
  for (const double k : {0.05, 7.0, 400.0, 1e6}) {
    const auto neighbors = index.FindNeighbors(points.rows.all(), 0, 16, k, {});
    for (size_t q = 0; q < neighbors.size(); ++q) {
      std::map<double, std::pair<double, size_t>> totals_by_distance;
      for (size_t i = 0; i < 3000; ++i) {
        auto& [weight, count] =
            totals_by_distance[std::abs(points.rows.numbers[0][i] - points.rows.numbers[0][q])];
        weight += points.weights[i];
        ++count;
      }
      size_t expected = 0;
      double cumulative_weight = 0;
      for (auto tie = totals_by_distance.begin();
           tie != totals_by_distance.end() && cumulative_weight < k; ++tie) {
        cumulative_weight += tie->second.first;
        expected += tie->second.second;
      }
      EXPECT_EQ(neighbors[q].size(), expected) << k;
    }
  }
}

TEST(Knn, StoresTheLeaveOneOutCurveAndSelectsItsMinimum) {
  const v1::Model model = UnwrapResult(TrainOnTable(MakeApplicants(600, 1), R"("family": "knn")"));
  const v1::Curve& curve = model.training().leave_one_out();
  const auto min_index = std::min_element(curve.y().begin(), curve.y().end()) - curve.y().begin();
  EXPECT_EQ(model.neighbours().k(), curve.x(static_cast<int>(min_index)));
  EXPECT_GT(min_index, 0);
  EXPECT_LT(min_index, curve.y_size() - 1);
}

}  // namespace
}  // namespace minrisk
