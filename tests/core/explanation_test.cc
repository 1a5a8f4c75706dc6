// Tests contributions, reasons, scores, novelty and advice.

#include <cmath>
#include <numeric>
#include <random>

#include "core/models/families.h"
#include "core/wire/inference.h"
#include "tests/core/support.h"

namespace minrisk {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr const char* kLendingPolicy = R"(
    "actions": [{"name": "reject", "loss": {"good": 0, "bad": 0}},
                {"name": "refer", "loss": {"good": 9, "bad": 9}},
                {"name": "approve", "loss": {"good": -1, "bad": 2}}],
    "unsure": "refer")";

v1::Model TrainFamily(const std::string& family) {
  return UnwrapResult(TrainOnTable(MakeApplicants(1500, 1), R"("family": ")" + family + "\""));
}

v1::Explanation ExplainRow(const v1::Model& model, const std::string& row,
                           const std::string& extra_fields = "") {
  v1::ExplainResponse response;
  const auto request = FromJson<v1::ExplainRequest>(R"({"row": )" + row + extra_fields + "}");
  EXPECT_EQ(Explain(*UnwrapResult(Model::Load(model)), request, response), absl::OkStatus());
  return response.explanation();
}

absl::StatusOr<v1::DecideResponse> DecideWithReasons(const v1::Model& model, const std::string& row,
                                                     const std::string& policy = "",
                                                     const std::string& extra_fields = "") {
  return DecideRow(model, absl::StrCat(R"({"with_reasons": true, "row": )", row, R"(, "losses": {)",
                                       kLendingPolicy, policy, "}", extra_fields, "}"));
}

std::vector<std::string> ListReasonFeatures(const v1::DecideResponse& decision) {
  std::vector<std::string> features;
  for (const v1::Reason& reason : decision.reasons()) features.push_back(reason.feature());
  return features;
}

double ComputeBadLogOdds(const v1::PredictResponse& prediction) {
  return std::log(prediction.posterior().at("bad") / prediction.posterior().at("good"));
}

// Six independent binary features. Feature i is "+" with probability 0.55 + 0.05 i for "bad", and
// "-" with that probability for "good", so later features are more informative. `with_fraud` adds
// the class "fraud", which differs from "good" only in feature 0.
v1::Model MakeSixFeatureModel(bool with_fraud) {
  auto model = FromJson<v1::Model>(R"({"format_version": 1, "classes": ["good", "bad"]})");
  if (with_fraud) model.add_classes("fraud");
  for (int c = 0; c < model.classes_size(); ++c) {
    model.add_priors(1.0 / model.classes_size());
    auto& component =
        *model.mutable_generative()->add_densities()->mutable_mixture()->add_components();
    component.set_weight(1);
    for (int i = 0; i < 6; ++i) {
      double positive = c == 1 ? 0.55 + 0.05 * i : 0.45 - 0.05 * i;
      if (c == 2 && i == 0) positive = 0.99;
      auto& table = *component.add_tables();
      table.add_probabilities(positive);
      table.add_probabilities(1 - positive);
    }
  }
  for (int i = 0; i < 6; ++i) {
    *model.add_features() = FromJson<v1::Feature>(
        absl::StrCat(R"({"name": "t)", i, R"(", "category": {"levels": ["+", "-"]}})"));
  }
  return model;
}

constexpr const char* kFivePositive =
    R"({"t0": "+", "t1": "+", "t2": "+", "t3": "+", "t4": "-", "t5": "+"})";

TEST(Explain, SumsToTheServedLogOddsInAdditiveModels) {
  for (const char* family : {"naive_bayes", "scorecard"}) {
    const v1::Model model = TrainFamily(family);
    for (const char* row : {R"({"age": 27, "income": 21000, "home": "rent"})",
                            R"({"age": 61, "income": null, "home": "boat"})"}) {
      const v1::Explanation explanation = ExplainRow(model, row);
      EXPECT_EQ(explanation.contrast().class_name(), "bad");
      EXPECT_NEAR(explanation.log_odds(), ComputeBadLogOdds(PredictRow(model, row)), 1e-9)
          << family;
      EXPECT_NEAR(std::accumulate(explanation.contributions().begin(),
                                  explanation.contributions().end(), explanation.base()),
                  explanation.log_odds(), 1e-9)
          << family;
    }
  }
}

TEST(Explain, ReturnsTheChangeFromMarginalizingAFeature) {
  for (const char* family : {"gmm", "parzen"}) {
    const v1::Model model = TrainFamily(family);
    const char* const row = R"({"age": 27, "income": 21000, "home": "rent"})";
    const double without_age =
        ComputeBadLogOdds(PredictRow(model, R"({"age": null, "income": 21000, "home": "rent"})"));
    EXPECT_NEAR(ExplainRow(model, row).contributions(0),
                ComputeBadLogOdds(PredictRow(model, row)) - without_age, 1e-9);
  }
}

TEST(Explain, AppliesPriorsOnlyToTheBase) {
  const v1::Explanation explanation = ExplainRow(MakeSixFeatureModel(false), kFivePositive,
                                                 R"(, "priors": {"good": 0.9, "bad": 0.1},
                                            "contrast": {"class_name": "good", "versus": "bad"})");
  EXPECT_NEAR(explanation.base(), std::log(9), 1e-12);
  EXPECT_NEAR(explanation.contributions(5), std::log(0.2 / 0.8), 1e-12);
}

TEST(Reasons, AreTheFourLargestAdverseContributions) {
  const v1::DecideResponse decision =
      UnwrapResult(DecideWithReasons(MakeSixFeatureModel(false), kFivePositive));
  EXPECT_EQ(decision.action(), "reject");
  EXPECT_THAT(ListReasonFeatures(decision), ElementsAre("t5", "t3", "t2", "t1"));
  EXPECT_NEAR(decision.reasons(0).push(), std::log(0.8 / 0.2), 1e-12);
}

TEST(Reasons, FollowThePolicysFavorableActionAndCodes) {
  EXPECT_THAT(ListReasonFeatures(UnwrapResult(DecideWithReasons(
                  MakeSixFeatureModel(false), kFivePositive, R"(, "favourable": "reject")"))),
              IsEmpty());
  const v1::DecideResponse decision =
      UnwrapResult(DecideWithReasons(MakeSixFeatureModel(false), kFivePositive, R"(,
      "reasons": {"t5": {"code": "R1", "text": "Late payments"}, "t3": {"code": "R1"}})"));
  EXPECT_THAT(ListReasonFeatures(decision), ElementsAre("t5", "t2", "t1", "t0"));
  EXPECT_EQ(decision.reasons(0).text(), "Late payments");
}

TEST(Reasons, AllowWordingForAnUnknownFeatureWithASimilarName) {
  const auto decide_with_wording = [](const char* name) {
    return DecideWithReasons(MakeSixFeatureModel(false), kFivePositive,
                             absl::StrCat(R"(, "reasons": {")", name, R"(": {"code": "R1"}})"));
  };
  EXPECT_TRUE(decide_with_wording("T5").ok());
  EXPECT_TRUE(decide_with_wording("income").ok());
}

TEST(Reasons, WeightEachClassByItsLoss) {
  const auto get_first_reason = [](int fraud_loss) {
    return UnwrapResult(DecideRow(MakeSixFeatureModel(true),
                                  absl::StrCat(R"({"with_reasons": true, "row": )", kFivePositive,
                                               R"(, "losses": {"actions": [
        {"name": "reject", "loss": {"good": 0, "bad": 0, "fraud": 0}},
        {"name": "approve", "loss": {"good": -1, "bad": 2, "fraud": )",
                                               fraud_loss, "}}]}}")))
        .reasons(0)
        .feature();
  };
  EXPECT_EQ(get_first_reason(2), "t5");
  EXPECT_EQ(get_first_reason(100'000), "t0");
}

TEST(Score, AddsItsPointsForEachDoublingOfTheOdds) {
  const v1::Model model =
      UnwrapResult(TrainOnTable(MakeApplicants(300, 1), R"("family": "naive_bayes",
      "settings": {"base_points": 500, "base_odds": 4, "points_to_double": 30})"));
  const auto prediction = PredictRow(model, R"({"age": 27, "income": 21000, "home": "rent"})");
  EXPECT_NEAR(prediction.score(),
              500 + 30 * std::log2(std::exp(-ComputeBadLogOdds(prediction)) / 4), 1e-9);
}

TEST(Novelty, SelectsTheUnsureActionOnlyForOutliers) {
  const StringTable test_rows = MakeApplicants(500, 2);
  for (const std::string& family : ListFamilyNames()) {
    const v1::Model model = TrainFamily(family);
    const v1::DecideResponse outlier =
        UnwrapResult(DecideWithReasons(model, R"({"age": 45, "income": 3e6, "home": "own"})"));
    EXPECT_THAT(outlier.flags(), ElementsAre(v1::FLAG_NOVEL)) << family;
    EXPECT_EQ(outlier.action(), "refer") << family;

    int novel_count = 0;
    for (size_t i = 1; i < test_rows.size(); i += 5) {
      const std::string row = absl::StrCat(R"({"age": )", test_rows[i][0], R"(, "income": ")",
                                           test_rows[i][1], R"(", "home": "own"})");
      if (PredictRow(model, row).novelty() > 1) ++novel_count;
    }
    EXPECT_EQ(novel_count, 0) << family;
  }
}

TEST(Novelty, FlagsOneOutOfRangeValueAmongManyColumns) {
  std::mt19937_64 random(1);
  StringTable dataset(800);
  std::string other_fields;
  for (int j = 0; j < 60; ++j) {
    dataset[0].push_back(absl::StrCat("x", j));
    for (size_t i = 1; i < dataset.size(); ++i) {
      dataset[i].push_back(absl::StrCat(std::lognormal_distribution<double>(0, 1)(random)));
    }
    if (j > 0) absl::StrAppend(&other_fields, R"(, "x)", j, R"(": 1)");
  }
  for (size_t i = 0; i < dataset.size(); ++i)
    dataset[i].push_back(i == 0 ? "y" : absl::StrCat(i % 2));
  const v1::Model model = UnwrapResult(
      TrainOnTable(dataset, R"("family": "naive_bayes", "settings": {"transform": true})"));
  const auto compute_novelty = [&](double x) {
    return PredictRow(model, absl::StrCat(R"({"x0": )", x, other_fields, "}")).novelty();
  };
  EXPECT_LT(compute_novelty(20), 1);
  EXPECT_GT(compute_novelty(200), 1);
  EXPECT_GT(compute_novelty(-2), 1);
}

constexpr const char* kPayslipSource =
    R"(, "sources": [{"name": "payslip", "price": 0.01, "features": ["income"]}])";

TEST(Advice, MatchesTheExactValueOfABinaryTest) {
  v1::Model model = MakeSixFeatureModel(false);
  v1::Population& population = *model.mutable_population();
  population.set_limit(100);
  for (const v1::Density& density : model.generative().densities()) {
    (*population.mutable_mixture()->add_components() = density.mixture().components(0))
        .set_weight(0.5);
  }
  const v1::DecideResponse decision = UnwrapResult(
      DecideWithReasons(model, R"({"t0": "+", "t1": null, "t2": null, "t3": null, "t4": null})",
                        R"(, "sources": [{"name": "last", "price": 0.1, "features": ["t5"]}])",
                        R"(, "unfetched": ["last"])"));
  // With t0 positive, P(bad) is 0.55 and "reject" is optimal. Only a negative t5 changes the
  // action; its joint probability is 0.45 * 0.8 with "good" and 0.55 * 0.2 with "bad".
  EXPECT_NEAR(decision.advice(0).value(), 0.45 * 0.8 - 2 * 0.55 * 0.2, 0.03);
  EXPECT_TRUE(decision.advice(0).buy());
}

TEST(Advice, RecommendsBuyingOnlyForUncertainDecisions) {
  for (const std::string& family : ListFamilyNames()) {
    const v1::Model model = TrainFamily(family);
    const auto decide_unfetched = [&](const std::string& extra_fields) {
      return UnwrapResult(DecideWithReasons(model, R"({"age": 40, "home": "own"})", kPayslipSource,
                                            R"(, "unfetched": ["payslip"])" + extra_fields));
    };
    const v1::DecideResponse uncertain = decide_unfetched("");
    EXPECT_THAT(uncertain.flags(), IsEmpty()) << family;
    EXPECT_TRUE(uncertain.advice(0).buy()) << family;
    const v1::Advice confident =
        decide_unfetched(R"(, "priors": {"good": 0.9999, "bad": 0.0001})").advice(0);
    EXPECT_GE(confident.value(), 0) << family;
    EXPECT_FALSE(confident.buy()) << family;
  }
}

TEST(Advice, KeepsThePosteriorUnbiasedWithAnUnfetchedSource) {
  // 10% of the rows are bad, and the feature "strong" almost determines the label.
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  StringTable dataset = ParseCsv("weak,strong,y");
  for (int i = 0; i < 3000; ++i) {
    dataset.push_back({absl::StrCat(normal(random)),
                       absl::StrCat(normal(random) + (i % 10 == 0 ? 3 : 0)),
                       i % 10 == 0 ? "bad" : "good"});
  }
  for (const std::string& family : ListFamilyNames()) {
    const v1::DecideResponse decision = UnwrapResult(DecideWithReasons(
        UnwrapResult(TrainOnTable(dataset, R"("family": ")" + family + "\"")), R"({"weak": 0})",
        R"(, "sources": [{"name": "s", "features": ["strong"]}])", R"(, "unfetched": ["s"])"));
    EXPECT_NEAR(decision.posterior().at("bad"), 0.1, 0.035) << family;
  }
}

TEST(Advice, RejectsAnUnknownSourceOrFeature) {
  const v1::Model model = TrainFamily("naive_bayes");
  const char* const row = R"({"age": 40, "home": "own"})";
  EXPECT_THAT(
      DecideWithReasons(model, row, kPayslipSource, R"(, "unfetched": ["payslp"])").status(),
      IsRejectedWith(R"(Did you mean "payslip"?)"));
  EXPECT_THAT(
      DecideWithReasons(model, row, R"(, "sources": [{"name": "s", "features": ["incom"]}])",
                        R"(, "unfetched": ["s"])")
          .status(),
      IsRejectedWith(R"(Did you mean "income"?)"));
  EXPECT_THAT(DecideWithReasons(model, row, kPayslipSource).status(),
              IsRejectedWith(R"("income": it is absent)"));
}

}  // namespace
}  // namespace minrisk
