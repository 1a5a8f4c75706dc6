#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/models/gaussian/mixture.h"
#include "core/schema/number_map.h"
#include "core/schema/training_set.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

// The class-independent distribution of the training rows: a small diagonal mixture over their
// normal scores. It measures a row's novelty and samples its missing features.
class NoveltyModel {
 public:
  // The number of completions sampled per row.
  static constexpr size_t kDrawCount = 128;

  static absl::StatusOr<NoveltyModel> LoadFromProto(const v1::Population& serialized,
                                                    const FeatureLayout& layout);

  // Fits a seeded subsample of `sample`.
  static absl::StatusOr<v1::Population> FitPopulation(const TrainingSet& sample, uint64_t seed,
                                                      const Progress& progress);

  // Returns one column of novelty scores: see v1::Population.
  Columns<double> ComputeNovelty(const RowBlock& rows) const;

  // P(component | row), a column per component.
  Columns<double> ComputeMemberships(const RowBlock& rows) const;

  // Resamples `feature` in each of the kDrawCount rows of `copies`, given the `memberships` of the
  // source `row`. The draws are stratified and deterministic. Row i has the same component in every
  // feature, so that features sampled in separate calls follow the joint distribution.
  void DrawFeature(const FeatureLayout::Feature& feature, const Columns<double>& memberships,
                   size_t row, EncodedRows& copies) const;

 private:
  Columns<double> MapToNormalScores(const RowBlock& rows) const;
  Columns<double> ComputeExcessNll(const RowBlock& rows) const;

  v1::Population serialized_;
  std::vector<NumberMap> maps_;
  Mixture mixture_;
  // Each column's entropy given the component. Numeric entropies are offsets of constant parabolas.
  std::vector<Parabola> number_entropies_;
  std::vector<double> level_entropies_;
};

}  // namespace minrisk
