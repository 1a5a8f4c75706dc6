#include <cmath>
#include <random>

#include "absl/strings/str_format.h"
#include "core/analysis/evaluate.h"
#include "core/analysis/evaluation_record.h"
#include "core/schema/cell.h"
#include "core/schema/dates.h"
#include "tests/core/support.h"

namespace minrisk {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::SizeIs;

// Class 0 is good.
RowMetrics MakeRowMetrics(const std::vector<double>& p_bad, std::vector<int32_t> labels,
                          std::vector<double> weights) {
  ScoredRows rows{Columns<double>(2, p_bad.size()), std::move(labels), std::move(weights)};
  for (size_t i = 0; i < p_bad.size(); ++i) {
    rows.values[0][i] = 1 - p_bad[i];
    rows.values[1][i] = p_bad[i];
  }
  return ComputeRowMetrics(rows, 0);
}

absl::StatusOr<v1::Evaluation> EvaluateOnTable(const StringTable& dataset,
                                               const std::vector<v1::Model>& models,
                                               const std::string& options = "") {
  const Frame table = BuildFrame(ToTable(dataset));
  std::vector<std::shared_ptr<const Model>> loaded;
  std::vector<EvaluationCandidate> candidates;
  for (const v1::Model& model : models) {
    loaded.push_back(UnwrapResult(Model::Load(model)));
    candidates.push_back({absl::StrCat("m@", loaded.size()), loaded.back().get()});
  }
  const Policy policy = UnwrapResult(Policy::Load(FromJson<v1::Policy>(R"({"actions": [
      {"name": "approve", "loss": {"good": 0, "bad": 2}},
      {"name": "reject", "loss": {"good": 1, "bad": 0}}]})")));
  return EvaluateModels(table, candidates, &policy,
                        FromJson<v1::EvaluateOptions>("{" + options + "}"));
}

v1::Model TrainNaiveBayes(const StringTable& dataset, const std::string& extra_options = "") {
  return UnwrapResult(TrainOnTable(dataset, R"("family": "naive_bayes")" + extra_options));
}

template <typename CellGenerator>
StringTable AppendConstantColumn(StringTable dataset, const std::string& name,
                                 const CellGenerator& make_cell) {
  dataset[0].push_back(name);
  for (size_t i = 1; i < dataset.size(); ++i) dataset[i].push_back(make_cell(i - 1));
  return dataset;
}

TEST(Metrics, MatchExpectedValuesWithTiesAndWeights) {
  const v1::Metrics metrics =
      ComputeMetrics(MakeRowMetrics({0.1, 0.4, 0.4, 0.8}, {0, 0, 1, 1}, {3, 1, 1, 1}));
  EXPECT_NEAR(metrics.auc(), (3.5 + 4) / 8, 1e-12);
  EXPECT_NEAR(metrics.gini(), 0.875, 1e-12);
  EXPECT_NEAR(metrics.ks(), 0.75, 1e-12);
  EXPECT_NEAR(metrics.log_loss(), -std::log(0.9 * 0.9 * 0.9 * 0.6 * 0.4 * 0.8) / 6, 1e-12);
  EXPECT_NEAR(metrics.brier(), (3 * 0.01 + 0.16 + 0.36 + 0.04) / 6, 1e-12);
  EXPECT_NEAR(metrics.accuracy(), 5 / 6.0, 1e-12);
  ASSERT_THAT(metrics.calibration(), SizeIs(3));
  EXPECT_EQ(metrics.calibration(1).observed(), 0.5);
  EXPECT_FALSE(ComputeMetrics(MakeRowMetrics({0.1, 0.4}, {0, 0}, {1, 1})).has_auc());
}

TEST(CompareEvaluations, ReturnsIntervalsWith95PercentCoverage) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  std::map<std::string, int> covered;
  for (int repetition = 0; repetition < 400; ++repetition) {
    std::vector<int32_t> labels(200);
    for (int32_t& label : labels) label = random() % 3 == 0 ? 1 : 0;
    const auto make_noisy_record = [&] {
      std::vector<double> p_bad(labels.size());
      for (size_t i = 0; i < p_bad.size(); ++i)
        p_bad[i] = 1 / (1 + std::exp(1 - labels[i] - normal(random)));
      return EvaluationRecord{MakeRowMetrics(p_bad, labels, std::vector<double>(200, 1)), {}, {}};
    };
    const EvaluationRecord first = make_noisy_record();
    for (const v1::Difference& difference : CompareEvaluations(first, make_noisy_record(), {})) {
      if (difference.low() < 0 && difference.high() > 0) ++covered[difference.metric()];
    }
  }
  for (const char* metric : {"auc", "log_loss", "brier"})
    EXPECT_NEAR(covered[metric], 380, 14) << metric;
}

TEST(EvaluateModels, ComputesTheLossesOfTheServedDecisions) {
  const v1::Model model = TrainNaiveBayes(MakeApplicants(600, 1));
  const StringTable dataset = MakeApplicants(600, 2);
  const std::vector<double> p_bad = PredictClassPosteriors(model, dataset, "bad");
  double false_rejections = 0;
  double expected = 0;
  double approved_bad = 0;
  for (size_t i = 0; i < p_bad.size(); ++i) {
    const bool approve = p_bad[i] < 1 / 3.0;
    const bool is_bad = dataset[i + 1][3] == "bad";
    expected += std::min(2 * p_bad[i], 1 - p_bad[i]);
    if (approve && is_bad) ++approved_bad;
    if (!approve && !is_bad) ++false_rejections;
  }
  const v1::Outcomes outcomes =
      UnwrapResult(EvaluateOnTable(dataset, {model})).assessments(0).outcomes();
  EXPECT_NEAR(outcomes.realised_loss(), (false_rejections + 2 * approved_bad) / 600, 1e-12);
  EXPECT_NEAR(outcomes.expected_loss(), expected / 600, 1e-12);
  EXPECT_NEAR(outcomes.baseline_loss(), 2 / 3.0, 1e-12);
  EXPECT_EQ(outcomes.actions(0).rows().at("bad"), approved_bad);
}

TEST(EvaluateModels, WarnsOnlyWhenScoringTheTrainingRows) {
  const StringTable dataset = MakeApplicants(300, 1);
  const v1::Model model = TrainNaiveBayes(dataset);
  const auto warning = Contains(HasSubstr("these same rows"));
  EXPECT_THAT(UnwrapResult(EvaluateOnTable(dataset, {model})).notes(), warning);
  EXPECT_THAT(UnwrapResult(EvaluateOnTable(dataset, {model}, R"("folds": 3)")).notes(),
              Not(warning));
  EXPECT_THAT(UnwrapResult(EvaluateOnTable(MakeApplicants(300, 2), {model})).notes(), Not(warning));
}

TEST(EvaluateModels, KeepsAGroupInOneFold) {
  // Labels are random, but each borrower has five near-duplicate rows.
  std::mt19937_64 random(1);
  StringTable dataset = ParseCsv("borrower,x,y");
  for (int borrower = 0; borrower < 120; ++borrower) {
    const char* const label = random() % 2 == 0 ? "good" : "bad";
    for (int loan = 0; loan < 5; ++loan) {
      dataset.push_back({absl::StrCat(borrower), FormatNumber(borrower + loan / 100.0), label});
    }
  }
  const v1::Model model = UnwrapResult(TrainOnTable(
      dataset, R"("family": "parzen", "ignore": ["borrower"], "settings": {"width": 0.005})"));
  const auto auc = [&](const std::string& options) {
    return UnwrapResult(EvaluateOnTable(dataset, {model}, options)).assessments(0).metrics().auc();
  };
  EXPECT_GT(auc(R"("folds": 5)"), 0.95);
  EXPECT_LT(auc(R"("group": "borrower")"), 0.7);
}

TEST(EvaluateModels, ScoresTheLatestRowsInAnyDateFormat) {
  const v1::Model model = TrainNaiveBayes(MakeApplicants(300, 1));
  const auto evaluate_with_dates = [&](const auto& format_date) {
    // 14 days in each of 10 months, the latest first.
    const StringTable dataset = AppendConstantColumn(MakeApplicants(280, 2), "day", [&](size_t i) {
      return format_date(10 - static_cast<int>(i / 28), 1 + static_cast<int>(i % 14));
    });
    return EvaluateOnTable(dataset, {model}, R"("time": "day", "latest": 0.3)");
  };
  const v1::Metrics iso = UnwrapResult(evaluate_with_dates([](int month, int day) {
                            return absl::StrFormat("2024-%02d-%02d", month, day);
                          }))
                              .assessments(0)
                              .metrics();
  EXPECT_EQ(iso.rows(), 84);
  for (const auto& evaluation : {evaluate_with_dates([](int month, int day) {
                                   return absl::StrFormat("%d.%d.2024", day, month);
                                 }),
                                 evaluate_with_dates([](int month, int day) {
                                   return absl::StrFormat("%d/%d/24 9:30 AM", month, day);
                                 }),
                                 evaluate_with_dates([](int month, int day) {
                                   return absl::StrFormat("2024%02d%02d", month, day);
                                 })}) {
    EXPECT_EQ(UnwrapResult(evaluation).assessments(0).metrics().log_loss(), iso.log_loss());
  }
  EXPECT_THAT(evaluate_with_dates([](int month, int day) {
                return absl::StrFormat("%d/%d/2024", day % 12 + 1, month);
              }).status(),
              IsRejectedWith("both day first and month first"));
}

TEST(Dates, AreNotLearnedAsCategories) {
  const StringTable dataset = AppendConstantColumn(
      MakeApplicants(300, 1), "day", [](size_t i) { return absl::StrCat("2024-01-", 10 + i % 9); });
  EXPECT_THAT(TrainNaiveBayes(dataset).features(), SizeIs(3));
  for (const std::string text :
       {"1-2", "10-20", "21-50", "A-1", "3+", "may", "1.2.3", "infinite-future"}) {
    EXPECT_THAT(ParseDates({&text, 1}), SizeIs(0)) << text;
  }
}

TEST(EvaluateModels, ReportsAuditGroupsWithoutTrainingOnThem) {
  const StringTable dataset = AppendConstantColumn(MakeApplicants(600, 1), "sex",
                                                   [](size_t i) { return i % 3 == 0 ? "m" : "f"; });
  const v1::Model model = TrainNaiveBayes(dataset, R"(, "audit": ["sex"])");
  EXPECT_THAT(model.features(), SizeIs(3));
  const v1::Assessment assessment =
      UnwrapResult(EvaluateOnTable(dataset, {model}, R"("folds": 3)")).assessments(0);
  EXPECT_LT(assessment.metrics().auc(), 0.95);  // The audit column would leak the label.
  ASSERT_THAT(assessment.audit(), SizeIs(2));
  EXPECT_EQ(assessment.audit(0).group(), "f");
  EXPECT_EQ(assessment.audit(0).observed(), 0);
  EXPECT_NEAR((2 * assessment.audit(0).approval_rate() + assessment.audit(1).approval_rate()) / 3,
              assessment.outcomes().approval_rate(), 1e-12);

  const v1::Evaluation by_age =
      UnwrapResult(EvaluateOnTable(dataset, {model}, R"("audit": ["age"])"));
  EXPECT_THAT(by_age.assessments(0).audit(), SizeIs(5));
  EXPECT_THAT(by_age.notes(), Contains(HasSubstr(R"(learned from "age")")));
}

TEST(EvaluateModels, FindsTheBetterOfTwoVersions) {
  const StringTable dataset = MakeApplicants(900, 1);
  const v1::Evaluation evaluation = UnwrapResult(EvaluateOnTable(
      dataset, {TrainNaiveBayes(dataset), TrainNaiveBayes(dataset, R"(, "ignore": ["income"])")},
      R"("folds": 4)"));
  ASSERT_THAT(evaluation.differences(), SizeIs(4));
  const v1::Difference& auc = evaluation.differences(0);
  EXPECT_NEAR(auc.value(),
              evaluation.assessments(0).metrics().auc() - evaluation.assessments(1).metrics().auc(),
              1e-12);
  EXPECT_GT(auc.low(), 0);
  EXPECT_LT(evaluation.differences(1).high(), 0);
}

TEST(EvaluateModels, ReportsTheRowOfAnInvalidCellAfterSkippedRows) {
  const v1::Model model = TrainNaiveBayes(MakeApplicants(300, 1));
  StringTable dataset = MakeApplicants(30, 2);
  dataset[2][3] = "";
  dataset[9][0] = "old";
  EXPECT_THAT(EvaluateOnTable(dataset, {model}).status(), IsRejectedWith(R"(row 9, column "age")"));
  dataset[5][3] = "late";
  EXPECT_THAT(EvaluateOnTable(dataset, {model}).status(),
              IsRejectedWith(R"(row 5, column "y": "late" is not one)"));
}

}  // namespace
}  // namespace minrisk
