// Tests models and rows at the limits of the double range.

#include <cmath>

#include "core/wire/inference.h"
#include "tests/core/support.h"

namespace minrisk {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;

// Loads a single-class model from the JSON of its only `feature` and its mixture `components`.
absl::StatusOr<std::shared_ptr<const Model>> LoadMixture(const std::string& feature,
                                                         const std::string& components) {
  return Model::Load(FromJson<v1::Model>(absl::StrCat(
      R"({"format_version": 1, "classes": ["all"], "priors": [1], "features": [{"name": "x", )",
      feature, R"(}], "generative": {"densities": [{"mixture": {"components": [)", components,
      "]}}]}}")));
}

TEST(Responsibilities, EqualTheWeightsWhenEveryComponentHasZeroDensity) {
  const auto model = UnwrapResult(LoadMixture(R"("category": {"levels": ["seen", "never"]})", R"(
      {"weight": 0.25, "tables": [{"probabilities": [1, 0]}]},
      {"weight": 0.75, "tables": [{"probabilities": [1, 0]}]})"));
  v1::ExplainResponse response;
  ASSERT_EQ(Explain(*model, FromJson<v1::ExplainRequest>(R"({"row": {"x": "never"}})"), response),
            absl::OkStatus());
  EXPECT_THAT(response.explanation().responsibilities(0).shares(),
              ElementsAre(DoubleEq(0.25), DoubleEq(0.75)));
}

TEST(Import, RejectsAVarianceWhoseInverseCouldOverflow) {
  for (const char* covariance : {R"("variances": [1e-300])", R"("variances": [1e308])",
                                 R"("covariance": [1e-320])", R"("covariance": [1e308])"}) {
    const std::string component = absl::StrCat(R"({"weight": 1, "mean": [0], )", covariance, "}");
    EXPECT_THAT(LoadMixture(R"("number": {})", component).status(),
                IsRejectedWith("within 1e-220 to 1e220"));
  }
}

TEST(Import, RejectsANoveltyLimitTooCloseToTypicalSurprise) {
  v1::Model serialized = UnwrapResult(TrainOnTable(MakeApplicants(60, 1), R"("family": "lda")"));
  serialized.mutable_population()->set_typical_surprise(0);
  serialized.mutable_population()->set_limit(5e-324);
  EXPECT_THAT(Model::Load(serialized).status(), IsRejectedWith("limit must be above"));
}

TEST(Explain, TreatsAClassWhoseScoreOverflowsAsImpossible) {
  const auto model = UnwrapResult(Model::Load(FromJson<v1::Model>(R"({
    "format_version": 1, "classes": ["bad", "good"], "priors": [0.5, 0.5],
    "features": [{"name": "x", "number": {}}, {"name": "z", "number": {}}],
    "generative": {"densities": [
      {"mixture": {"components": [
        {"weight": 1, "mean": [-1e308, -1e308], "covariance": [2e-4, 1e-4, 1e-4, 2e-4]}]}},
      {"mixture": {"components": [{"weight": 1, "mean": [0, 0], "variances": [1, 1]}]}}]}})")));
  for (const char* request : {R"({"row": {"x": 0, "z": 0}})", R"({"row": {"x": 0, "z": null}})"}) {
    v1::ExplainResponse response;
    ASSERT_EQ(Explain(*model, FromJson<v1::ExplainRequest>(request), response), absl::OkStatus());
    EXPECT_EQ(response.explanation().log_odds(), -HUGE_VAL);
  }
}

TEST(DrawSample, IsFiniteAtAnyScale) {
  const auto model = UnwrapResult(LoadMixture(R"("number": {"scale": 1e308})",
                                              R"({"weight": 1, "mean": [100], "variances": [1]})"));
  v1::SampleResponse response;
  ASSERT_EQ(DrawSample(*model, FromJson<v1::SampleRequest>(R"({"count": 1})"), response),
            absl::OkStatus());
  EXPECT_TRUE(std::isfinite(response.rows().columns(0).numbers().values(0)));
}

}  // namespace
}  // namespace minrisk
