// Compares each optimized scoring path with its reference implementation.

#include <algorithm>
#include <cmath>
#include <random>
#include <string>

#include "core/models/knn/neighbor_index.h"
#include "core/models/scorer.h"
#include "gtest/gtest.h"
#include "tests/core/support.h"

namespace minrisk {
namespace {

// Even-indexed rows are complete. In the others, a third of the cells are missing.
EncodedRows DrawRows(const FeatureLayout& layout, size_t count) {
  std::mt19937_64 random(count);
  std::normal_distribution<double> normal;
  EncodedRows rows(layout, count);
  for (size_t i = 0; i < count; ++i) {
    const auto draw_is_missing = [&] { return i % 2 == 1 && random() % 3 == 0; };
    for (size_t j = 0; j < layout.numeric_count; ++j) {
      rows.numbers[j][i] = draw_is_missing() ? kUnknownNumber : normal(random);
    }
    for (size_t j = 0; j < layout.level_counts.size(); ++j) {
      rows.categories[j][i] = draw_is_missing()
                                  ? kUnknownLevel
                                  : static_cast<int32_t>(random() % layout.level_counts[j]);
    }
  }
  return rows;
}

std::shared_ptr<const Model> TrainAndLoadModel(const std::string& options) {
  return UnwrapResult(Model::Load(UnwrapResult(TrainOnTable(MakeApplicants(400, 1), options))));
}

TEST(FastPaths, ContributionEqualsTheChangeFromMarginalizingItsFeature) {
  for (const char* options :
       {R"("family": "naive_bayes")", R"("family": "logistic")", R"("family": "lda")",
        R"("family": "qda")",
        R"("family": "naive_bayes", "settings": {"numbers": "DISTRIBUTION_PARZEN"})",
        R"("family": "naive_bayes", "settings": {"numbers": "DISTRIBUTION_HISTOGRAM"})",
        R"("family": "gmm", "settings": {"components": 3, "covariance": "COVARIANCE_FULL"})",
        R"("family": "gmm", "settings": {"components": 3, "covariance": "COVARIANCE_DIAGONAL"})"}) {
    const auto model = TrainAndLoadModel(options);
    const EncodedRows rows = DrawRows(model->layout(), 50);
    const Columns<double> optimized =
        model->scorer().ComputeContributions(rows.all(), model->layout(), 2);
    const Columns<double> reference =
        model->scorer().Scorer::ComputeContributions(rows.all(), model->layout(), 2);
    for (size_t j = 0; j < reference.count(); j += 2) {
      for (size_t i = 0; i < rows.size(); ++i) {
        EXPECT_NEAR(optimized[j + 1][i] - optimized[j][i], reference[j + 1][i] - reference[j][i],
                    1e-10)
            << options;
      }
    }
  }
}

TEST(FastPaths, LdaMatchesGaussianLogOddsWithAndWithoutMissingValues) {
  const auto model = TrainAndLoadModel(R"("family": "lda")");
  const EncodedRows rows = DrawRows(model->layout(), 50);
  Columns<double> scores(2, rows.size());
  model->scorer().AddLogScores(rows.all(), scores.view());
  const Columns<double> densities = model->scorer().ComputeLogDensities(rows.all());
  const double prior = std::log(model->metadata().priors(1) / model->metadata().priors(0));
  for (size_t i = 0; i < rows.size(); ++i) {
    EXPECT_NEAR(scores[1][i] - scores[0][i], prior + densities[1][i] - densities[0][i], 1e-11);
  }
}

TEST(FastPaths, PruningDistantTilesLosesNoNeighbor) {
  const FeatureLayout layout{
      .features = {}, .numeric_count = 3, .level_counts = {4}, .vocabulary_sizes = {}};
  const WeightedRows points{DrawRows(layout, 5000), std::vector<double>(5000, 1)};
  const EncodedRows rows = DrawRows(layout, NeighborIndex::kMaxQueries);
  for (const v1::Distance distance :
       {v1::DISTANCE_EUCLIDEAN, v1::DISTANCE_MANHATTAN, v1::DISTANCE_CHEBYSHEV}) {
    const NeighborIndex index(points, layout, distance);
    // With k above the total weight, the search cannot prune any tile.
    const auto all_neighbors = index.FindNeighbors(rows.all(), 0, rows.size(), 1e9, {});
    for (const size_t k : {1, 20, 1500}) {
      const auto neighbors =
          index.FindNeighbors(rows.all(), 0, rows.size(), static_cast<double>(k), {});
      for (size_t q = 0; q < rows.size(); ++q) {
        ASSERT_EQ(all_neighbors[q].size(), points.size());
        ASSERT_GE(neighbors[q].size(), k);
        EXPECT_TRUE(std::ranges::equal(neighbors[q],
                                       std::span(all_neighbors[q]).first(neighbors[q].size()), {},
                                       &Neighbor::distance, &Neighbor::distance));
      }
    }
  }
}

}  // namespace
}  // namespace minrisk
