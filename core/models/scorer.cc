#include "core/models/scorer.h"

#include <algorithm>
#include <functional>

#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/models/generative/scorer.h"
#include "core/models/knn/scorer.h"
#include "core/models/logistic/scorer.h"
#include "core/models/scorecard/scorer.h"

namespace minrisk {

Columns<double> Scorer::ComputeContributions(const RowBlock& rows, const FeatureLayout& layout,
                                             size_t classes) const {
  Columns<double> full_scores(classes, rows.size());
  AddLogScores(rows, full_scores.view());
  Columns<double> contributions(layout.features.size() * classes, rows.size());
  EncodedRows masked(layout, rows.size());
  for (const FeatureLayout::Feature& feature : layout.features) masked.CopyFeature(feature, rows);
  for (size_t f = 0; f < layout.features.size(); ++f) {
    ColumnsView<double> feature_view = contributions.view();
    feature_view.data = contributions[f * classes];
    feature_view.count = classes;
    masked.MarkMissing(layout.features[f]);
    AddLogScores(masked.block(0), feature_view);
    masked.CopyFeature(layout.features[f], rows);
    for (size_t c = 0; c < classes; ++c) {
      std::transform(full_scores[c], full_scores[c] + rows.size(), feature_view[c], feature_view[c],
                     std::minus());
    }
  }
  return contributions;
}

absl::StatusOr<std::unique_ptr<const Scorer>> LoadScorer(const v1::Model& serialized,
                                                         const FeatureLayout& layout) {
  const std::span<const double> priors = AsSpan(serialized.priors());
  RETURN_IF_ERROR(CheckProbabilities("priors", priors, serialized.classes().size()));
  RETURN_IF_ERROR(CheckPositive("priors", priors, priors.size()));
  if (!layout.vocabulary_sizes.empty() && !serialized.has_generative()) {
    return InvalidArgumentError("a text feature needs \"generative\" parameters.");
  }
  switch (serialized.parameters_case()) {
    case v1::Model::kGenerative:
      return LoadGenerativeScorer(serialized.generative(), priors, layout);
    case v1::Model::kScorecard:
      return LoadScorecard(serialized.scorecard(), priors.size(), layout);
    case v1::Model::kLinear:
      return LoadLinearScorer(serialized.linear(), priors.size(), layout);
    case v1::Model::kNeighbours:
      return LoadKnnScorer(serialized.neighbours(), priors, layout);
    case v1::Model::PARAMETERS_NOT_SET:
      break;
  }
  return InvalidArgumentError("the model has no parameters. Set a field such as \"generative\".");
}

}  // namespace minrisk
