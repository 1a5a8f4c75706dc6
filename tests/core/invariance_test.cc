// Tests the invariants of every model family on seeded tables.

#include <algorithm>
#include <cmath>
#include <random>

#include "core/models/families.h"
#include "core/schema/cell.h"
#include "core/training/train.h"
#include "google/protobuf/util/json_util.h"
#include "tbb/global_control.h"
#include "tbb/task_arena.h"
#include "tests/core/support.h"

namespace minrisk {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pointwise;

class FamilyInvarianceTest : public testing::TestWithParam<std::string> {
 protected:
  static v1::Model TrainFamilyModel(const StringTable& dataset,
                                    const std::string& extra_options = "") {
    return UnwrapResult(
        TrainOnTable(dataset, R"("family": ")" + GetParam() + "\"" + extra_options));
  }

  // Returns the serialized model, excluding its recorded training options.
  static std::string TrainAndSerialize(const StringTable& dataset,
                                       const std::string& extra_options = "") {
    v1::Model model = TrainFamilyModel(dataset, extra_options);
    model.mutable_training()->clear_options();
    return model.SerializeAsString();
  }
};

TEST_P(FamilyInvarianceTest, IsBitIdenticalInAnyOrderOfRowsAndColumns) {
  for (uint64_t seed = 0; seed < 2; ++seed) {
    const StringTable dataset = MakeApplicants(300, seed);
    StringTable shuffled = dataset;
    std::shuffle(shuffled.begin() + 1, shuffled.end(), std::mt19937_64(seed));
    for (auto& row : shuffled) std::ranges::reverse(row);
    EXPECT_TRUE(TrainAndSerialize(dataset) == TrainAndSerialize(shuffled));
  }
}

TEST_P(FamilyInvarianceTest, IsBitIdenticalOnAnyNumberOfThreads) {
  const StringTable dataset = MakeApplicants(3500, 1);
  const tbb::global_control parallelism_limit(tbb::global_control::max_allowed_parallelism, 5);
  const auto train_on_threads = [&](int thread_count) {
    return tbb::task_arena(thread_count).execute([&] { return TrainAndSerialize(dataset); });
  };
  EXPECT_TRUE(train_on_threads(1) == train_on_threads(5));
}

TEST_P(FamilyInvarianceTest, TreatsAWeightOfTwoAsADuplicateRow) {
  StringTable weighted = MakeApplicants(300, 2);
  StringTable repeated = {weighted[0]};
  weighted[0].emplace_back("w");
  for (size_t i = 1; i < weighted.size(); ++i) {
    repeated.insert(repeated.end(), i % 4, weighted[i]);
    weighted[i].push_back(std::to_string(i % 4));
  }
  EXPECT_TRUE(TrainAndSerialize(weighted, R"(, "weight": "w")") == TrainAndSerialize(repeated));
}

TEST_P(FamilyInvarianceTest, IgnoresAColumnsUnitAndOffset) {
  const auto convert_units = [](StringTable dataset) {
    for (size_t i = 1; i < dataset.size(); ++i) {
      dataset[i][0] = FormatNumber(std::stod(dataset[i][0]) * 31557600 + 1.7e9);
      if (!dataset[i][1].empty()) dataset[i][1] = FormatNumber(std::stod(dataset[i][1]) * 1e-30);
    }
    return dataset;
  };
  const StringTable dataset = MakeApplicants(300, 3);
  const StringTable queries = MakeApplicants(50, 4);
  EXPECT_THAT(PredictClassPosteriors(TrainFamilyModel(convert_units(dataset)),
                                     convert_units(queries), "bad"),
              Pointwise(DoubleNear(1e-7),
                        PredictClassPosteriors(TrainFamilyModel(dataset), queries, "bad")));
}

TEST_P(FamilyInvarianceTest, IgnoresTheCaseOfLevels) {
  const StringTable dataset = MakeApplicants(200, 3);
  StringTable uppercased = dataset;
  for (auto& row : uppercased) {
    if (row[2] == "rent") row[2] = "RENT";
  }
  EXPECT_EQ(PredictClassPosteriors(TrainFamilyModel(uppercased), dataset, "bad"),
            PredictClassPosteriors(TrainFamilyModel(dataset), dataset, "bad"));
}

TEST_P(FamilyInvarianceTest, ScoresASingleRowLikeABatch) {
  const v1::Model model = TrainFamilyModel(MakeApplicants(400, 5));
  const StringTable queries = MakeApplicants(300, 6);
  const std::vector<double> batch = PredictClassPosteriors(model, queries, "bad");
  for (size_t i = 1; i < queries.size(); i += 13) {
    const std::string row =
        absl::StrCat(R"({"age": )", queries[i][0], R"(, "income": ")", queries[i][1],
                     R"(", "other": [], "home": ")", queries[i][2], "\"}");
    EXPECT_NEAR(PredictRow(model, row).posterior().at("bad"), batch[i - 1], 1e-9);
  }
}

TEST_P(FamilyInvarianceTest, PredictsTheSameAfterAJsonRoundTrip) {
  const v1::Model model = TrainFamilyModel(MakeApplicants(300, 7));
  std::string json;
  ASSERT_TRUE(google::protobuf::util::MessageToJsonString(model, &json).ok());
  const StringTable queries = MakeApplicants(50, 8);
  EXPECT_EQ(PredictClassPosteriors(FromJson<v1::Model>(json), queries, "bad"),
            PredictClassPosteriors(model, queries, "bad"));
}

TEST_P(FamilyInvarianceTest, ReturnsPosteriorsThatSumToOneForExtremeValues) {
  const v1::Model model = TrainFamilyModel(MakeApplicants(300, 9));
  for (const char* extreme_value : {"1e4", "-1e20", "1e160", "-1.7e308"}) {
    const auto posterior =
        PredictRow(model, absl::StrCat(R"({"home": "own", "age": )", extreme_value,
                                       R"(, "income": )", extreme_value, "}"))
            .posterior();
    EXPECT_GE(std::min(posterior.at("bad"), posterior.at("good")), 0) << extreme_value;
    EXPECT_NEAR(posterior.at("bad") + posterior.at("good"), 1, 1e-12) << extreme_value;
  }
}

TEST_P(FamilyInvarianceTest, LearnsFromFrequentMissingValuesAndFlagsRareOnes) {
  const v1::Model model = TrainFamilyModel(MakeApplicants(900, 10));
  const auto complete = PredictRow(model, R"({"age": 40, "income": 33000, "home": "own"})");
  const auto common = PredictRow(model, R"({"age": 40, "income": null, "home": "own"})");
  EXPECT_THAT(common.flags(), IsEmpty());
  EXPECT_GT(common.posterior().at("bad"), complete.posterior().at("bad"));

  const auto rare = PredictRow(model, R"({"age": 40, "income": 33000, "home": null})");
  const auto unseen = PredictRow(model, R"({"age": 40, "income": 33000, "home": "boat"})");
  EXPECT_THAT(rare.flags(), ElementsAre(v1::FLAG_MISSING_VALUE));
  EXPECT_THAT(unseen.flags(), ElementsAre(v1::FLAG_UNSEEN_CATEGORY));
  EXPECT_EQ(unseen.posterior().at("bad"), rare.posterior().at("bad"));
}

TEST_P(FamilyInvarianceTest, HasLowerLogLossThanThePriorOnNewRows) {
  const StringTable queries = MakeApplicants(900, 12);
  const std::vector<double> p_bad =
      PredictClassPosteriors(TrainFamilyModel(MakeApplicants(900, 11)), queries, "bad");
  double log_loss = 0;
  for (size_t i = 0; i < p_bad.size(); ++i) {
    log_loss -= std::log(queries[i + 1][3] == "bad" ? p_bad[i] : 1 - p_bad[i]) / 900;
  }
  EXPECT_LT(log_loss, 0.5);  // The prior's log loss is 0.637.
}

TEST_P(FamilyInvarianceTest, StopsWhenCancelledAtAnyStage) {
  const Frame table = BuildFrame(ToTable(MakeApplicants(300, 13)));
  v1::TrainOptions options;
  options.set_label("y");
  options.set_family(GetParam());
  for (const double limit : {0.0, 0.3, 0.6}) {
    const Progress::ProgressListener listener = [&](double fraction_done,
                                                    absl::string_view /*stage*/) {
      return fraction_done >= limit ? absl::CancelledError() : absl::OkStatus();
    };
    EXPECT_EQ(TrainModel(table, options, Progress(listener)).status(), absl::CancelledError())
        << limit;
  }
}

std::vector<std::string> AppendAutoFamily(std::vector<std::string> names) {
  names.emplace_back(kAutoFamily);
  return names;
}

INSTANTIATE_TEST_SUITE_P(All, FamilyInvarianceTest,
                         testing::ValuesIn(AppendAutoFamily(ListFamilyNames())),
                         [](const auto& family) { return family.param; });

}  // namespace
}  // namespace minrisk
