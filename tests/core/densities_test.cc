// Tests every density type, in original feature units, through the public API.

#include "core/wire/inference.h"

#include <cmath>
#include <numeric>
#include <random>

#include "core/decision/answer.h"
#include "core/models/families.h"
#include "core/schema/cell.h"
#include "google/protobuf/util/json_util.h"
#include "tests/core/support.h"

namespace minrisk {
namespace {

constexpr double kMissingCell = std::numeric_limits<double>::quiet_NaN();

// Two clusters in u (about 100 to 200) and v (about 0 to 1), and a categorical column. Each column
// has a few missing values.
StringTable MakeClusteredTable(int rows) {
  std::mt19937_64 random(rows);
  std::normal_distribution<double> normal;
  StringTable dataset = ParseCsv("u,v,c,y");
  for (int i = 0; i < rows; ++i) {
    const double z = normal(random);
    const double u = (i % 3 == 0 ? 180 : 130) + 8 * z;
    const double v = (i % 3 == 0 ? 0.7 : 0.4) + 0.05 * z + 0.07 * normal(random);
    dataset.push_back({i % 31 == 1 ? "" : FormatNumber(u), i % 29 == 2 ? "" : FormatNumber(v),
                       i % 23 == 3 ? "" : std::string(1, "ppqr"[random() % (i % 3 == 0 ? 4 : 3)]),
                       i % 2 == 0 ? "a" : "b"});
  }
  return dataset;
}

// Returns p(u, v, c | class a) along the longer of `u_values` and `v_values`.
std::vector<double> EvaluateDensities(const Model& model, std::vector<double> u_values,
                                      std::vector<double> v_values, int level) {
  const size_t size = std::max(u_values.size(), v_values.size());
  u_values.resize(size, u_values[0]);
  v_values.resize(size, v_values[0]);
  auto request = FromJson<v1::GetDensityBatchRequest>(R"({"rows": {"columns": [
      {"name": "u"}, {"name": "v"}, {"name": "c", "texts": {"dictionary": ["p", "q", "r"]}}]}})");
  auto& columns = *request.mutable_rows()->mutable_columns();
  columns[0].mutable_numbers()->mutable_values()->Add(u_values.begin(), u_values.end());
  columns[1].mutable_numbers()->mutable_values()->Add(v_values.begin(), v_values.end());
  columns[2].mutable_texts()->mutable_codes()->Resize(static_cast<int>(size), level);
  v1::GetDensityBatchResponse response;
  EXPECT_EQ(GetDensity(model, request, response), absl::OkStatus());
  std::vector<double> densities;
  for (const double log_density : response.log_densities(0).numbers().values()) {
    densities.push_back(std::exp(log_density));
  }
  return densities;
}

constexpr int kSteps = 12'000;

std::vector<double> MakeMidpoints(double low, double high) {
  std::vector<double> points(kSteps);
  for (int i = 0; i < kSteps; ++i) points[i] = low + (high - low) * (i + 0.5) / kSteps;
  return points;
}

double ComputeMean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

v1::SampleResponse DrawSampleRows(const Model& model, const std::string& request) {
  v1::SampleResponse response;
  EXPECT_EQ(DrawSample(model, FromJson<v1::SampleRequest>(request), response), absl::OkStatus());
  return response;
}

class DensityTest : public testing::TestWithParam<std::pair<const char*, const char*>> {
 protected:
  static v1::Model TrainSerializedModel() {
    return UnwrapResult(TrainOnTable(MakeClusteredTable(240),
                                     absl::StrCat(R"("family": ")", GetParam().first,
                                                  R"(", "settings": {)", GetParam().second, "}")));
  }

  std::shared_ptr<const Model> model_ = UnwrapResult(Model::Load(TrainSerializedModel()));
};

// The tolerance covers the midpoint rule's error on a discontinuous density.
TEST_P(DensityTest, IntegratesToOneAndMarginalizesMissingValues) {
  EXPECT_NEAR(
      500 * ComputeMean(EvaluateDensities(*model_, MakeMidpoints(-100, 400), {kMissingCell}, -1)),
      1, 3e-3);
  EXPECT_NEAR(3 * ComputeMean(EvaluateDensities(*model_, {133}, MakeMidpoints(-1, 2), 1)) /
                  EvaluateDensities(*model_, {133}, {kMissingCell}, 1)[0],
              1, 3e-3);
  double sum_over_levels = 0;
  for (int level = 0; level < 3; ++level)
    sum_over_levels += EvaluateDensities(*model_, {133}, {0.4}, level)[0];
  EXPECT_NEAR(sum_over_levels / EvaluateDensities(*model_, {133}, {0.4}, -1)[0], 1, 1e-9);
}

TEST_P(DensityTest, MatchesTheDistributionOfItsSamples) {
  const v1::Table rows = DrawSampleRows(*model_, R"({"count": 20000, "class_name": "a"})").rows();
  for (const auto& [low, high] : {std::pair(-100, 128), std::pair(128, 137), std::pair(150, 182)}) {
    double fraction = 0;
    for (int i = 0; i < 20'000; ++i) {
      const double u = rows.columns(1).numbers().values(i);
      if (u > low && u <= high && rows.columns(0).texts().codes(i) == 0) fraction += 1 / 20'000.0;
    }
    EXPECT_NEAR(fraction,
                (high - low) * ComputeMean(EvaluateDensities(*model_, MakeMidpoints(low, high),
                                                             {kMissingCell}, 0)),
                0.01)
        << low;
  }
}

TEST_P(DensityTest, IsUnchangedByAJsonRoundTrip) {
  std::string json;
  ASSERT_TRUE(google::protobuf::util::MessageToJsonString(TrainSerializedModel(), &json).ok());
  const auto imported = UnwrapResult(Model::Load(FromJson<v1::Model>(json)));
  EXPECT_EQ(EvaluateDensities(*imported, {120, 133, 181}, {0.4}, 0),
            EvaluateDensities(*model_, {120, 133, 181}, {0.4}, 0));
}

INSTANTIATE_TEST_SUITE_P(
    All, DensityTest,
    testing::Values(
        std::pair("naive_bayes", R"("transform": true)"),
        std::pair("naive_bayes", R"("numbers": "DISTRIBUTION_HISTOGRAM", "transform": false)"),
        std::pair("naive_bayes", R"("distribution": {"u": "DISTRIBUTION_PARZEN"})"),
        std::pair("lda", ""), std::pair("qda", R"("transform": true)"),
        std::pair("gmm", R"("components": 2)"),
        std::pair("gmm", R"("components": 3, "covariance": "COVARIANCE_SHARED")"),
        std::pair("gmm", R"("components": 2, "method": "METHOD_KMEANS")"),
        std::pair("parzen", R"("width": 0.3, "transform": false)"),
        std::pair("parzen", R"("kernel": "KERNEL_RECTANGULAR", "width": 0.5, "transform": false)"),
        std::pair("parzen", R"("kernel": "KERNEL_QUARTIC", "width_rule": "WIDTH_RULE_SCOTT")"),
        std::pair("parzen", R"("kernel": "KERNEL_TRIANGULAR", "radial": true, "width": 0.7)"),
        std::pair("parzen", R"("kernel": "KERNEL_EPANECHNIKOV", "radial": true, "width": 0.7)")),
    [](const auto& param_info) {
      return absl::StrCat(param_info.param.first, "_", param_info.index);
    });

TEST(DrawSample, DependsOnlyOnTheSeedAndRowIndex) {
  const auto model = UnwrapResult(
      Model::Load(UnwrapResult(TrainOnTable(MakeApplicants(600, 1), R"("family": "qda")"))));
  const v1::SampleResponse full_sample = DrawSampleRows(*model, R"({"count": 3000, "seed": 7})");
  const auto get_age = [](const v1::SampleResponse& response, int row) {
    return response.rows().columns(0).numbers().values(row);
  };
  EXPECT_EQ(get_age(DrawSampleRows(*model, R"({"count": 1, "seed": 7, "row_offset": 41})"), 0),
            get_age(full_sample, 41));
  EXPECT_NE(get_age(DrawSampleRows(*model, R"({"count": 1, "seed": 8})"), 0),
            get_age(full_sample, 0));
  EXPECT_NEAR(std::ranges::count(full_sample.classes().codes(), 0), 1000, 90);
  const auto& incomes = full_sample.rows().columns(2).numbers().values();
  EXPECT_NEAR(std::count_if(incomes.begin(), incomes.end(), [](double x) { return std::isnan(x); }),
              400, 110);
}

TEST(Families, RejectUnsupportedRequests) {
  const auto train_and_load = [](const std::string& options) {
    return UnwrapResult(Model::Load(UnwrapResult(TrainOnTable(MakeClusteredTable(60), options))));
  };
  const auto row = FromJson<v1::GetDensityRequest>(R"({"row": {"u": 130, "v": 0.4, "c": "p"}})");
  v1::GetDensityResponse density;
  v1::SampleResponse sample;
  v1::PredictResponse prediction;
  EXPECT_TRUE(absl::IsFailedPrecondition(
      GetDensity(*train_and_load(R"("family": "logistic")"), row, density)));
  EXPECT_EQ(GetDensity(*train_and_load(R"("family": "knn")"), row, density), absl::OkStatus());
  EXPECT_TRUE(
      absl::IsFailedPrecondition(DrawSample(*train_and_load(R"("family": "knn")"), {}, sample)));
  EXPECT_TRUE(absl::IsFailedPrecondition(
      Predict(*train_and_load(R"("no_label": true)"), v1::PredictRequest(), prediction)));
}

TEST(UnlabeledTraining, FindsClustersAndOutliers) {
  const v1::Model serialized =
      UnwrapResult(TrainOnTable(MakeClusteredTable(600), R"("no_label": true, "ignore": ["y"])"));
  EXPECT_EQ(serialized.generative().densities(0).mixture().components_size(), 2);
  const auto model = UnwrapResult(Model::Load(serialized));
  const auto get_density = [&](const std::string& numbers) {
    v1::GetDensityResponse response;
    EXPECT_EQ(GetDensity(*model,
                         FromJson<v1::GetDensityRequest>(R"({"row": {"c": "p", )" + numbers + "}}"),
                         response),
              absl::OkStatus());
    return response;
  };
  EXPECT_EQ(get_density(R"("u": 130, "v": 0.4)").cluster() +
                get_density(R"("u": 180, "v": 0.7)").cluster(),
            1 + 2);
  EXPECT_THAT(get_density(R"("u": 130, "v": 0.4)").flags(), testing::IsEmpty());
  EXPECT_THAT(get_density(R"("u": 400, "v": 0.4)").flags(), testing::ElementsAre(v1::FLAG_NOVEL));

  v1::ExplainResponse explain_response;
  ASSERT_EQ(
      Explain(*model, FromJson<v1::ExplainRequest>(R"({"row": {"u": 180, "v": 0.7, "c": "p"}})"),
              explain_response),
      absl::OkStatus());
  EXPECT_NEAR(explain_response.explanation().responsibilities(0).shares(
                  get_density(R"("u": 180, "v": 0.7)").cluster() - 1),
              1, 1e-3);
}

TEST(BagOfWords, SupportsMultinomialAndBernoulliDistributions) {
  const StringTable dataset = ParseCsv("note,y\nWin win £9,spam\nsee you,ham\nyou WIN,ham\n,ham");
  const auto predict_spam = [&](const std::string& settings, const std::string& note) {
    const v1::Model model = UnwrapResult(TrainOnTable(
        dataset,
        R"("text": ["note"], "textbook": true, "settings": {"smoothing": 1)" + settings + "}"));
    return PredictRow(model, R"({"note": )" + note + "}").posterior().at("spam");
  };
  const auto to_probability = [](double odds) { return odds / (1 + odds); };
  // The vocabulary has five words. Each class has four tokens; "win" is two in spam, one in ham.
  EXPECT_NEAR(predict_spam("", R"("win, win! novel")"), to_probability(1 / 3.0 * 1.5 * 1.5), 1e-12);
  EXPECT_NEAR(predict_spam("", "null"), 0.25, 1e-12);
  // win present; 9, £, see and you absent.
  EXPECT_NEAR(
      predict_spam(R"(, "distribution": {"note": "DISTRIBUTION_BERNOULLI"})", R"("win win")"),
      to_probability(1 / 3.0 * (2 * 1 * 1 * 2 * 2 / 243.0) / (2 * 3 * 3 * 2 * 1 / 1024.0)), 1e-12);
}

TEST(AutoFamily, ComparesByLogLossOrCostAndStoresNoRowsByDefault) {
  const StringTable dataset = MakeApplicants(600, 1);
  const v1::Model by_loss = UnwrapResult(TrainOnTable(dataset, R"("family": "auto")"));
  const auto& table = by_loss.training().comparison();
  EXPECT_EQ(table.size(), ListFamilyNames().size() - 2);  // All but parzen and knn.
  EXPECT_EQ(table[0].family(), by_loss.family());
  EXPECT_TRUE(std::ranges::is_sorted(table, {}, &v1::Contender::log_loss));
  EXPECT_FALSE(UnwrapResult(Model::Load(by_loss))->contains_rows());

  // The loss of approving a bad applicant exceeds any gain, so all rows are rejected.
  const v1::Model by_cost =
      UnwrapResult(TrainOnTable(dataset, R"("family": "auto", "settings": {"families": "knn,lda"},
      "losses": {"actions": [
        {"name": "approve", "loss": {"good": 0, "bad": {"per_unit": 1e12, "field": "age"}}},
        {"name": "reject", "loss": {"good": 3, "bad": 0}}]})"));
  ASSERT_EQ(by_cost.training().comparison_size(), 2);
  EXPECT_NEAR(by_cost.training().comparison(0).cost(), 3 * 2 / 3.0, 1e-9);
}

TEST(Auto, CostsARowWithAMissingValueAtTheUnsureAction) {
  StringTable dataset = MakeApplicants(100, 1);
  for (auto& row : std::span(dataset).subspan(1)) {
    row[1] = row[0];
    row[2] = "own";
  }
  for (size_t index = 1; index <= 10; ++index) dataset[index][1] = "";

  const v1::Model model = UnwrapResult(
      TrainOnTable(dataset, R"("family": "auto", "settings": {"families": "naive_bayes,lda"},
      "losses": {"unsure": "refer", "actions": [
        {"name": "approve", "loss": {"good": 0, "bad": 0}},
        {"name": "refer", "loss": {"good": 5, "bad": 5}}]})"));

  EXPECT_NEAR(model.training().comparison(0).cost(), 5 * 10 / 100.0, 1e-9);
}

}  // namespace
}  // namespace minrisk
