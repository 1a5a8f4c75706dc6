#include "core/pipeline/explanations.h"

#include <ranges>

#include "core/base/status_macros.h"
#include "core/wire/frames.h"
#include "core/wire/inference.h"
#include "core/wire/writers.h"

namespace minrisk {
namespace {

// Writes row `i` of a block.
void WriteExplanation(const Model& model, const Explanations& block, size_t i,
                      v1::Explanation& message) {
  message.mutable_contrast()->set_class_name(model.classes()[block.contrasts[i].subject]);
  message.mutable_contrast()->set_versus(model.classes()[block.contrasts[i].versus]);
  message.set_base(block.base_log_odds[i]);
  message.set_log_odds(block.log_odds[i]);
  message.mutable_contributions()->Reserve(model.metadata().features_size());
  for (size_t f = 0; f < block.contributions.count(); ++f) {
    message.add_contributions(block.contributions[f][i]);
  }
  WriteFlags(block.predictions.flags[i], *message.mutable_flags());
  for (const auto [name, components] : std::views::zip(model.classes(), block.responsibilities)) {
    if (components.count() <= 1) continue;
    v1::Responsibilities& entry = *message.add_responsibilities();
    entry.set_class_name(name);
    for (size_t k = 0; k < components.count(); ++k) entry.add_shares(components[k][i]);
  }
}

}  // namespace

template <typename Request, typename Response>
absl::Status Explain(const Model& model, const Request& request, Response& response,
                     const Progress& progress) {
  ASSIGN_OR_RETURN(const Frame frame, MakeRequestFrame(request));
  ASSIGN_OR_RETURN(const auto contrast, ReadContrast(request.contrast(), model));
  ASSIGN_OR_RETURN(const RowScorer scorer, RowScorer::BindFrame(model, frame, request.priors()));
  for (const FeatureLayout::Feature& feature : model.layout().features)
    response.add_features(feature.name);
  std::vector<v1::Explanation*> messages(frame.row_count());
  if constexpr (requires { response.explanations(); }) {
    std::ranges::generate(messages, [&] { return response.add_explanations(); });
  } else {
    messages[0] = response.mutable_explanation();
  }
  return ExplainRows(scorer, contrast, progress, [&](const Explanations& block) {
    for (size_t i = 0; i < block.predictions.row_count(); ++i) {
      WriteExplanation(model, block, i, *messages[block.predictions.first_row + i]);
    }
  });
}

template absl::Status Explain(const Model&, const v1::ExplainRequest&, v1::ExplainResponse&,
                              const Progress&);
template absl::Status Explain(const Model&, const v1::ExplainBatchRequest&,
                              v1::ExplainBatchResponse&, const Progress&);

}  // namespace minrisk
