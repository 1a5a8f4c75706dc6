#include <malloc.h>

#include <cstddef>
#include <string>
#include <vector>

#include "core/models/folds.h"
#include "core/models/model_memory.h"
#include "core/policy/policy.h"
#include "core/training/train.h"
#include "tests/core/support.h"

namespace minrisk {
namespace {

size_t GetAllocatedBytes() {
  const struct mallinfo2 info = mallinfo2();  // NOLINT(concurrency-mt-unsafe)
  return info.uordblks + info.hblkhd;
}

// Two numeric features and a categorical one, with 20 rows per level.
StringTable MakeManyClassTable(int class_count, int rows_per_class) {
  StringTable dataset = ParseCsv("u,v,region,y");
  for (int i = 0; i < class_count * rows_per_class; ++i) {
    dataset.push_back({absl::StrCat(i % class_count + i * 37 % 101 / 50.0),
                       absl::StrCat(i * 53 % 997), absl::StrCat("r", i / 20 % 40, "x", i / 20 % 40),
                       absl::StrCat("c", i % class_count)});
  }
  return dataset;
}

TEST(EstimateModelBytes, BoundsTheLoadedSizeOfEveryFamily) {
  const StringTable dataset = MakeManyClassTable(40, 20);
  for (
      const char* options : {
          R"("family": "scorecard")",
          R"("family": "naive_bayes")",
          R"("family": "naive_bayes", "text": ["region"], "settings": {"numbers": "DISTRIBUTION_HISTOGRAM"})",
          R"("family": "lda")",
          R"("family": "qda")",
          R"("family": "logistic", "settings": {"max_iterations": 1})",
          R"("family": "parzen", "settings": {"width": 1, "mismatch": 0.5})",
          R"("family": "knn", "settings": {"k": 3})",
      }) {
    SCOPED_TRACE(options);
    // A parsed message, as in the server.
    v1::Model serialized;
    ASSERT_TRUE(serialized.ParseFromString(
        UnwrapResult(TrainOnTable(dataset, absl::StrCat(options, R"(, "textbook": true)")))
            .SerializeAsString()));
    const size_t bytes_before = GetAllocatedBytes();
    const auto model = UnwrapResult(Model::Load(serialized));
    const size_t loaded_bytes = GetAllocatedBytes() - bytes_before;
    if (loaded_bytes == 0) GTEST_SKIP() << "a sanitizer has replaced malloc";

    EXPECT_GE(EstimateModelBytes(serialized, model->layout()), loaded_bytes);
    EXPECT_LE(EstimateModelBytes(serialized, model->layout()), 4 * loaded_bytes);
  }
}

TEST(SelectScoredRows, BoundsTheScoreMatrixOnlyIfThereAreManyClasses) {
  const auto count_scored_rows = [](size_t class_count, size_t row_count) {
    TrainingSet training_set;
    training_set.class_count = class_count;
    training_set.weights.assign(row_count, 1);
    training_set.rows = EncodedRows(training_set.layout, row_count);
    for (size_t i = 0; i < row_count; ++i) training_set.labels.push_back(i % class_count);
    return SelectScoredRows(training_set, 0).rows.size();
  };

  EXPECT_EQ(count_scored_rows(1000, 40'000), 8000);
  EXPECT_EQ(count_scored_rows(32, 300'000), 300'000);
}

TEST(Train, ChecksMemoryForEachFamilysParametersOrScores) {
  const Frame table = BuildFrame(ToTable(MakeManyClassTable(200, 5)));
  const Progress::ProgressListener listener = [](double, absl::string_view) {
    return absl::OkStatus();
  };
  const Progress progress(listener, [](size_t bytes) {
    return bytes > 1'000'000 ? absl::ResourceExhaustedError("over 1 MB") : absl::OkStatus();
  });
  for (const char* family : {"scorecard", "naive_bayes", "lda", "logistic", "knn"}) {
    v1::TrainOptions options;
    options.set_label("y");
    options.set_family(family);

    EXPECT_EQ(TrainModel(table, options, progress).status().message(), "over 1 MB") << family;
  }
}

TEST(Policy, ClassWeightsAndZeroOneExpandToLossMatrices) {
  const Policy weighted = UnwrapResult(
      Policy::Load(FromJson<v1::Policy>(R"({"class_weights": {"c": 3, "a": 1, "b": 2}})")));
  const Policy zero_one = Policy::MakeZeroOne(std::vector<std::string>{"c", "a", "b"});

  for (size_t action = 0; action < 3; ++action) {
    for (size_t c = 0; c < 3; ++c) {
      EXPECT_EQ(weighted.loss(action, c).fixed, action == c ? 0 : c + 1);
      EXPECT_EQ(zero_one.loss(action, c).fixed,
                zero_one.actions()[action] == zero_one.classes()[c] ? 0 : 1);
    }
  }
}

}  // namespace
}  // namespace minrisk
