#include "core/training/score_profile.h"

#include <algorithm>
#include <vector>

#include "core/base/parallel.h"
#include "core/base/status_macros.h"
#include "core/models/model.h"
#include "core/schema/quantiles.h"
#include "core/training/summary.h"

namespace minrisk {
namespace {

constexpr size_t kMaxProfiledRows = 5000;

// A score is common if this fraction of the rows has it.
constexpr double kMinCommonFraction = 0.01;

// Each row's odds of the good class, which unlike P(bad) do not round to one value at the extremes.
absl::StatusOr<std::vector<double>> ComputeGoodOdds(const Model& model, const EncodedRows& rows,
                                                    const Progress& progress) {
  std::vector<double> odds(rows.size());
  RETURN_IF_ERROR(ParallelFor(rows.block_count(), [&](size_t b) {
    RETURN_IF_ERROR(progress.MakeStep(b, rows.block_count()).ReportFraction(0));
    const Columns<double> posteriors = model.ComputePosteriors(rows.block(b), {}, {});
    for (size_t i = 0; i < posteriors.rows(); ++i) {
      double bad_probability = 0;
      for (size_t c = 0; c < posteriors.count(); ++c) {
        if (c != model.good_class()) bad_probability += posteriors[c][i];
      }
      odds[b * kBlockRows + i] = posteriors[model.good_class()][i] / bad_probability;
    }
    return absl::OkStatus();
  }));
  return odds;
}

}  // namespace

absl::StatusOr<v1::FeatureProfile> ProfileScores(const v1::Model& model, const TrainingSet& sample,
                                                 const RowSelection& validation_rows,
                                                 const CrossValidationResult& cv_result,
                                                 const Progress& progress) {
  ASSIGN_OR_RETURN(const auto loaded, Model::Load(model));
  const RowSelection sampled = SubsampleRows(cv_result.row_metrics.weights, kMaxProfiledRows,
                                             model.training().options().settings().seed());
  std::vector<size_t> rows(sampled.rows.size());
  std::ranges::transform(sampled.rows, rows.begin(),
                         [&](size_t i) { return validation_rows.rows[cv_result.rows[i]]; });
  ASSIGN_OR_RETURN(const std::vector<double> odds,
                   ComputeGoodOdds(*loaded, sample.rows.GatherRows(rows), progress));
  const std::vector<WeightedValue> weighted_values =
      SumWeightsByValue(odds.data(), sampled.weights);
  const double min_common_weight = kMinCommonFraction * SumValueWeights(weighted_values);
  const std::vector<double>& held_out = cv_result.row_metrics.bad_probabilities;

  TrainingSet scores;
  scores.layout.features = {{.name = "score", .numeric_index = 0}};
  scores.layout.numeric_count = 1;
  scores.rows = EncodedRows(scores.layout, rows.size());
  scores.weights = sampled.weights;
  for (size_t i = 0; i < rows.size(); ++i) {
    const double tied_weight =
        std::ranges::lower_bound(weighted_values, odds[i], {}, &WeightedValue::value)->weight;
    const bool use_fitted_score =
        tied_weight >= min_common_weight && tied_weight > sampled.weights[i];
    // Rounding keeps a bin boundary from falling between two scores that differ in their last bits.
    scores.rows.numbers[0][i] =
        static_cast<float>(use_fitted_score ? 1 / (1 + odds[i]) : held_out[sampled.rows[i]]);
    scores.labels.push_back(sample.labels[rows[i]]);
  }
  v1::Feature score;
  score.set_name("score");
  score.mutable_number();
  return ComputeFeatureProfile(score, 0, scores,
                               SumWeightsByValue(scores.rows.numbers[0], scores.weights),
                               loaded->good_class());
}

}  // namespace minrisk
