#include "core/decision/answer.h"
#include "core/policy/action_ranges.h"
#include "tests/core/support.h"

namespace minrisk {
namespace {

using testing::ElementsAre;
using testing::Not;

constexpr const char* kApproveAndReject = R"(
    {"name": "approve", "loss": {"good": -20, "bad": 500}},
    {"name": "reject", "loss": {"good": 1, "bad": 0}})";

// The features are uninformative, so the posterior always equals the prior.
v1::Model MakeModelWithBadRate(double bad_rate) {
  const std::string density = R"({"mixture": {"components": [
      {"weight": 1, "mean": [0], "variances": [1], "tables": [{"probabilities": [1]}]}]}})";
  auto model = FromJson<v1::Model>(R"({
      "format_version": 1, "classes": ["good", "bad"],
      "features": [{"name": "income", "number": {}},
                   {"name": "home", "category": {"levels": ["own"]}}],
      "generative": {"densities": [)" +
                                   density + "," + density + "]}}");
  model.add_priors(1 - bad_rate);
  model.add_priors(bad_rate);
  return model;
}

absl::StatusOr<v1::DecideResponse> DecideWithActions(
    double bad_rate, const std::string& actions,
    const std::string& row = R"("income": 1, "home": "own")", const std::string& unsure = "") {
  return DecideRow(MakeModelWithBadRate(bad_rate),
                   absl::StrCat(R"({"row": {)", row, R"(}, "losses": {"actions": [)", actions,
                                R"(], "unsure": ")", unsure, "\"}}"));
}

TEST(MinimumRisk, RejectsALikelyGoodApplicantWhenDefaultIsCostly) {
  const v1::DecideResponse decision = UnwrapResult(DecideWithActions(0.2, kApproveAndReject));
  EXPECT_EQ(decision.action(), "reject");
  EXPECT_NEAR(decision.risks().at("approve"), 84, 1e-12);
  EXPECT_NEAR(decision.risks().at("reject"), 0.8, 1e-12);
  EXPECT_NEAR(decision.posterior().at("bad"), 0.2, 1e-15);
  EXPECT_EQ(UnwrapResult(DecideWithActions(0.04, kApproveAndReject)).action(), "approve");
}

TEST(MinimumRisk, BreaksTiesBySmallestMaxLossInEitherOrder) {
  const std::string risky = R"({"name": "bold", "loss": {"good": -1, "bad": 9}})";
  const std::string safe = R"({"name": "safe", "loss": {"good": 0, "bad": 0}})";
  EXPECT_EQ(UnwrapResult(DecideWithActions(0.1, risky + "," + safe)).action(), "safe");
  EXPECT_EQ(UnwrapResult(DecideWithActions(0.1, safe + "," + risky)).action(), "safe");
  EXPECT_EQ(UnwrapResult(DecideWithActions(0.0999999, safe + "," + risky)).action(), "bold");
}

TEST(MinimumRisk, SelectsTheUnsureActionForAFlaggedRowIfDefined) {
  const std::string row = R"("income": null, "home": "own")";
  EXPECT_EQ(UnwrapResult(DecideWithActions(0.01, kApproveAndReject, row)).action(), "approve");
  const v1::DecideResponse unsure =
      UnwrapResult(DecideWithActions(0.01, kApproveAndReject, row, "reject"));
  EXPECT_EQ(unsure.action(), "reject");
  EXPECT_THAT(unsure.flags(), ElementsAre(v1::FLAG_MISSING_VALUE));
}

TEST(MinimumRisk, ScalesALossByANonFeatureField) {
  const auto decide = [](const std::string& amount) {
    return DecideWithActions(0.1, R"(
        {"name": "approve",
         "loss": {"good": -100, "bad": {"fixed": 10, "per_unit": 0.6, "field": "amount"}}},
        {"name": "reject", "loss": {"good": 0, "bad": 0}})",
                             R"("income": 1, "home": "own")" + amount);
  };
  EXPECT_NEAR(UnwrapResult(decide(R"(, "amount": 1000)")).risks().at("approve"), -90 + 61, 1e-12);
  EXPECT_EQ(UnwrapResult(decide(R"(, "amount": 2000)")).action(), "reject");
  EXPECT_THAT(decide("").status(), IsRejectedWith(R"("amount": it is absent)"));
  EXPECT_THAT(decide(R"(, "amount": null)").status(), IsRejectedWith(R"("amount": it is missing)"));
  EXPECT_THAT(decide(R"(, "amount": -1)").status(), IsRejectedWith(R"("amount": it is -1)"));
}

TEST(Decide, RejectsInvalidRowsWithoutQuotingOtherCells) {
  const auto decide = [](const std::string& row) {
    return DecideWithActions(0.2, kApproveAndReject, row).status();
  };
  EXPECT_THAT(decide(R"("incom": 1, "home": "own")"),
              IsRejectedWith(R"(Is "incom" a misspelling)"));
  EXPECT_THAT(decide(R"("income": null, "home": "boat")"),
              IsRejectedWith("no feature has a usable"));
  EXPECT_THAT(decide(R"("income": [1], "home": "own")"), IsRejectedWith("a list or an object"));
  EXPECT_THAT(decide(R"("income": true, "home": "own")"), IsRejectedWith("not a number"));
  EXPECT_THAT(
      decide(R"("income": "lots", "home": "castle")"),
      testing::AllOf(IsRejectedWith(R"("lots" is not a number)"), Not(IsRejectedWith("castle"))));
}

TEST(Decide, FailsTheWholeBatchAndListsTheFirstCellErrors) {
  const auto model = UnwrapResult(Model::Load(MakeModelWithBadRate(0.2)));
  v1::DecideBatchRequest request;
  *request.mutable_rows() = ToTable(ParseCsv("home,income\nown,1\nown,inf\nown,x"));
  request.mutable_rows()->set_row_offset(100);
  v1::DecideBatchResponse response;
  const absl::Status status =
      Decide(*model, Policy::MakeZeroOne(model->classes()), request, response);
  EXPECT_THAT(status, IsRejectedWith(R"(row 102, column "income": "inf" is not finite)"));
  EXPECT_THAT(status, IsRejectedWith(R"(row 103, column "income": "x" is not a number)"));
}

TEST(Decide, ReturnsTheMostProbableClassUnderZeroOne) {
  const auto model = UnwrapResult(Model::Load(MakeModelWithBadRate(0.51)));
  v1::DecideBatchRequest request;
  *request.mutable_rows() = ToTable(ParseCsv("home,income\nown,1"));
  v1::DecideBatchResponse response;
  ASSERT_EQ(Decide(*model, Policy::MakeZeroOne(model->classes()), request, response),
            absl::OkStatus());
  EXPECT_EQ(response.actions().dictionary(response.actions().codes(0)), "bad");
}

TEST(Policy, RejectsInvalidDefinitionsWithTheCause) {
  const auto decide_with_action = [](const std::string& extra_action) {
    return DecideWithActions(0.2, absl::StrCat(kApproveAndReject, ",", extra_action)).status();
  };
  EXPECT_THAT(decide_with_action(R"({"name": "reject", "loss": {"good": 0, "bad": 0}})"),
              IsRejectedWith(R"("reject" twice)"));
  EXPECT_THAT(decide_with_action(R"({"name": "x", "loss": {"good": "Infinity", "bad": 0}})"),
              IsRejectedWith(R"(action "x": class "good": the loss must be a finite number)"));
  EXPECT_THAT(decide_with_action(R"({"name": "x", "loss": {"good": 0, "bda": 0}})"),
              IsRejectedWith(R"("bda")"));
  EXPECT_THAT(decide_with_action(R"({"name": "x", "loss": {"good": 0, "bad": {"per_unit": 1}}})"),
              IsRejectedWith("per_unit and field together"));
  EXPECT_THAT(DecideWithActions(0.2, R"({"name": "x", "loss": {"yes": 0, "no": 1}})").status(),
              IsRejectedWith(R"(the model's classes are "good", "bad")"));
  EXPECT_THAT(DecideWithActions(0.2, kApproveAndReject, "", "rejcet").status(),
              IsRejectedWith(R"(Did you mean "reject"?)"));
}

TEST(Policy, ListsActionRangesAndOmitsDominatedActions) {
  const Policy policy = UnwrapResult(Policy::Load(FromJson<v1::Policy>(
      absl::StrCat(R"({"actions": [{"name": "never", "loss": {"good": 5, "bad": 5}},)",
                   kApproveAndReject, "]}"))));
  const std::vector<v1::ActionRange> ranges = ComputeActionRanges(policy);
  ASSERT_EQ(ranges.size(), 2);
  EXPECT_EQ(ranges[0].class_name(), "bad");
  EXPECT_EQ(ranges[0].action(), "approve");
  EXPECT_NEAR(ranges[0].high(), 21.0 / 521, 1e-15);
  EXPECT_EQ(ranges[1].action(), "reject");
  EXPECT_EQ(ranges[1].high(), 1);
}

}  // namespace
}  // namespace minrisk
