#include "absl/strings/str_replace.h"
#include "core/decision/answer.h"
#include "tests/core/support.h"

namespace minrisk {
namespace {

using testing::ElementsAre;

constexpr const char* kDiagnosisModel = R"({
  "format_version": 1, "classes": ["ill", "well"], "priors": [0.008, 0.992],
  "features": [{"name": "test", "category": {"levels": ["positive", "negative"]}}],
  "generative": {"densities": [
    {"mixture": {"components": [{"weight": 1, "tables": [{"probabilities": [0.98, 0.02]}]}]}},
    {"mixture": {"components": [{"weight": 1, "tables": [{"probabilities": [0.03, 0.97]}]}]}}]}})";

constexpr const char* kMixtureAndParzenModel = R"({
  "format_version": 1, "classes": ["a", "b"], "priors": [0.5, 0.5],
  "features": [{"name": "x", "number": {"scale": 2}}, {"name": "z", "number": {}},
               {"name": "c", "category": {"levels": ["u", "v"]}}],
  "generative": {"densities": [
    {"mixture": {"components": [{"weight": 1, "mean": [0, 0], "covariance": [1, 0.5, 0.5, 1],
                                 "tables": [{"probabilities": [0.4, 0.6]}]}]}},
    {"parzen": {"widths": [1, 1], "mismatch": 0.5, "rows": {
      "weights": [1], "numbers": [{"values": [7]}, {"values": [8]}],
      "categories": [{"codes": [1]}]}}}]}})";

absl::Status LoadWithReplacement(const std::string& from, const std::string& to) {
  return Model::Load(FromJson<v1::Model>(absl::StrReplaceAll(kMixtureAndParzenModel, {{from, to}})))
      .status();
}

TEST(ImportedModel, ComputesThePosteriorOfARareClass) {
  const auto response = PredictRow(FromJson<v1::Model>(kDiagnosisModel), R"({"test": "positive"})");
  EXPECT_NEAR(response.posterior().at("ill"), 0.2085, 5e-5);
}

TEST(ImportedModel, UsesPriorsFromTheRequest) {
  const auto model = UnwrapResult(Model::Load(FromJson<v1::Model>(kDiagnosisModel)));
  v1::PredictResponse response;
  const auto predict = [&](const std::string& priors) {
    return Predict(
        *model,
        FromJson<v1::PredictRequest>(R"({"row": {"test": "positive"}, "priors": )" + priors + "}"),
        response);
  };
  ASSERT_EQ(predict(R"({"ill": 0.5, "well": 0.5})"), absl::OkStatus());
  EXPECT_NEAR(response.posterior().at("ill"), 0.98 / (0.98 + 0.03), 1e-12);
  EXPECT_THAT(predict(R"({"ill": 0.5})"), IsRejectedWith(R"("ill", "well")"));
  EXPECT_THAT(predict(R"({"ill": 0.5, "well": 0.6})"), IsRejectedWith("sum to 1.1"));
  EXPECT_THAT(predict(R"({"ill": "NaN", "well": 1})"), IsRejectedWith("above 0"));
}

TEST(Import, ReportsEachValidationError) {
  ASSERT_EQ(LoadWithReplacement("", ""), absl::OkStatus());
  const std::vector<std::array<std::string, 3>> error_cases = {
      {R"("format_version": 1,)", "", "format_version is missing"},
      {R"(["a", "b"])", R"(["a", "a"])", R"(classes has "a" twice)"},
      {"[0.5, 0.5]", "[0.5, 0.6]", "priors sum to 1.1"},
      {"[0.5, 0.5]", "[0, 1]", "priors[0] is 0"},
      {R"("name": "z")", R"("name": "x")", R"(features has "x" twice)"},
      {R"("scale": 2)", R"("scale": 0)", R"(feature "x": scale)"},
      {R"(, "number": {})", "", R"(feature "z": specify)"},
      {R"(["u", "v"])", R"(["u", "u"])", R"(levels has "u" twice)"},
      {R"("weight": 1,)", R"("weight": 0.9,)", "weights sum to 0.9"},
      {"[0, 0]", "[0]", "densities[0]: mixture: components[0]: mean has 1 entries"},
      {"[0, 0]", R"([0, "NaN"])", "mean[1] must be a finite"},
      {"[1, 0.5, 0.5, 1]", "[1, 0.5, 0.4, 1]", "symmetric"},
      {"[1, 0.5, 0.5, 1]", "[1, 2, 2, 1]", "positive definite"},
      {R"("covariance": [1, 0.5, 0.5, 1])", R"("variances": [1, 0])", "variances[1] is 0"},
      {"[0.4, 0.6]", "[1.4, -0.4]", "tables[0]: probabilities[1] is negative"},
      {R"("widths": [1, 1])", R"("widths": [1, -1])", "densities[1]: parzen: widths[1]"},
      {R"("mismatch": 0.5)", R"("mismatch": 2)", "mismatch must be"},
      {"[7]", "[7, 8]", "rows: numbers[0] has 2 entries"},
      {"[8]", R"(["Infinity"])", "numbers[1] must hold"},
      {R"("codes": [1])", R"("codes": [2])", "codes from -1 to 1"},
  };
  for (const auto& [from, to, message] : error_cases) {
    EXPECT_THAT(LoadWithReplacement(from, to), IsRejectedWith(message));
  }
}

TEST(Import, RejectsANewerFormatVersion) {
  const absl::Status status =
      LoadWithReplacement(R"("format_version": 1)", R"("format_version": 2)");
  EXPECT_TRUE(absl::IsFailedPrecondition(status));
  EXPECT_THAT(std::string(status.message()), testing::HasSubstr("format_version 2"));
}

TEST(Textbook, ReturnsThePriorAndAFlagWhenEveryDensityIsZero) {
  const v1::Model model =
      UnwrapResult(TrainOnTable(ParseCsv("p,q,y\nu,u,a\nu,u,a\nu,u,a\nv,v,b"),
                                R"("family": "naive_bayes", "textbook": true)"));
  EXPECT_EQ(PredictRow(model, R"({"p": "u", "q": "u"})").posterior().at("a"), 1);
  const auto response = PredictRow(model, R"({"p": "u", "q": "v"})");
  EXPECT_EQ(response.posterior().at("a"), 0.75);
  EXPECT_THAT(response.flags(), ElementsAre(v1::FLAG_ZERO_DENSITY));
}

TEST(Textbook, DividesByNAndIgnoresMissingValues) {
  StringTable dataset = ParseCsv("x,y\n1,a\n3,a\n10,b\n14,b");
  dataset.insert(dataset.end(), 50, {"", "b"});
  const v1::Model model =
      UnwrapResult(TrainOnTable(dataset, R"("family": "naive_bayes", "textbook": true)"));
  const v1::Component& b = model.generative().densities(1).mixture().components(0);
  EXPECT_THAT(b.mean(), ElementsAre(12));
  EXPECT_THAT(b.variances(), ElementsAre(4));
  EXPECT_NEAR(PredictRow(model, R"({"x": null})").posterior().at("a"), 2.0 / 54, 1e-15);
}

TEST(Textbook, ReportsAColumnWithZeroVarianceInAClass) {
  for (const std::string family : {"gmm", "naive_bayes", "qda"}) {
    EXPECT_THAT(TrainOnTable(ParseCsv("x,y\n1,a\n2,a\n0.1,b\n0.1,b"),
                             R"("textbook": true, "family": ")" + family + '"')
                    .status(),
                IsRejectedWith(R"(class "b": column "x" has no variance)"));
  }
}

TEST(Textbook, PreservesVariancePrecisionForDistantClasses) {
  const StringTable dataset = ParseCsv("x,y\n0,a\n2e9,a\n1000000000000.25,b\n1000000100000.25,b");
  const v1::Model model =
      UnwrapResult(TrainOnTable(dataset, R"("family": "qda", "textbook": true)"));
  EXPECT_NEAR(model.generative().densities(1).mixture().components(0).covariance(0), 25e8, 1e-3);
}

TEST(Textbook, CrossValidatesOnlyToCalibrateOrToCompareFamilies) {
  const auto is_cross_validated = [](const std::string& options) {
    const v1::Model model =
        UnwrapResult(TrainOnTable(MakeApplicants(200, 1), R"("textbook": true, )" + options));
    return model.training().has_out_of_fold();
  };
  EXPECT_FALSE(is_cross_validated(R"("family": "lda")"));
  EXPECT_TRUE(is_cross_validated(R"("family": "lda", "settings": {"calibrate": true})"));
  EXPECT_TRUE(is_cross_validated(R"("family": "auto", "settings": {"families": "lda,qda"})"));
}

TEST(Options, AreRejectedWithASuggestionOrTheValidRange) {
  const StringTable dataset = MakeApplicants(20, 1);
  const auto train = [&](const std::string& options) {
    return TrainOnTable(dataset, options).status();
  };
  EXPECT_THAT(train(R"("family": "parzan")"), IsRejectedWith(R"(Did you mean "parzen"?)"));
  EXPECT_THAT(train(R"("ignore": ["incmoe"])"), IsRejectedWith(R"(Did you mean "income"?)"));
  EXPECT_THAT(train(R"("ignore": ["y"])"), IsRejectedWith("two roles"));
  EXPECT_THAT(train(R"("family": "gmm", "settings": {"width": 1})"),
              IsRejectedWith(R"(gmm has no setting "width")"));
  EXPECT_THAT(train(R"("family": "gmm", "settings": {"components": 0})"),
              IsRejectedWith("from 1 to 256"));
  EXPECT_THAT(train(R"("family": "parzen", "settings": {"width": "NaN"})"),
              IsRejectedWith("width"));
}

}  // namespace
}  // namespace minrisk
