#include "core/policy/sources.h"
#include "core/base/status_macros.h"
#include "core/models/novelty_model.h"

#include <algorithm>
#include <numeric>

namespace minrisk {
namespace {

constexpr size_t kDraws = NoveltyModel::kDrawCount;

absl::StatusOr<UnfetchedSource> ResolveSource(const v1::Source& source,
                                              std::span<const std::string> features) {
  UnfetchedSource unfetched{&source, {}};
  for (const std::string& name : source.features()) {
    const auto found = std::ranges::find(features, name);
    if (found == features.end()) {
      return InvalidArgumentError("source ", QuoteText(source.name()), " provides ",
                                  QuoteText(name), ", which is not a feature of the model.",
                                  FormatSpellingHint(name, features), " Correct the policy.");
    }
    unfetched.features.push_back(found - features.begin());
  }
  return unfetched;
}

// `posteriors` are those of the completions of the frame's `row`.
double ComputeRowValue(const Columns<double>& posteriors, const ActionSelector& selector,
                       size_t row) {
  Columns<double> mean(posteriors.count(), 1);
  for (size_t c = 0; c < mean.count(); ++c) {
    mean[c][0] = std::accumulate(posteriors[c], posteriors[c] + kDraws, 0.0) / kDraws;
  }
  const int32_t uninformed_action = selector.SelectHypotheticalActions(mean, row).actions[0];
  const auto [risks, informed_actions] = selector.SelectHypotheticalActions(posteriors, row);
  double uninformed_risk = 0;
  double informed_risk = 0;
  for (size_t i = 0; i < kDraws; ++i) {
    uninformed_risk += risks[uninformed_action][i];
    informed_risk += risks[informed_actions[i]][i];
  }
  return std::max(0.0, (uninformed_risk - informed_risk) / kDraws);
}

}  // namespace

absl::StatusOr<std::vector<UnfetchedSource>> FindUnfetchedSources(
    const Model& model, const Policy& policy, std::span<const std::string> names) {
  std::vector<UnfetchedSource> sources;
  if (names.empty()) return sources;
  if (model.novelty_model() == nullptr) {
    return InvalidArgumentError(
        "the model has no population, so it cannot estimate the value of unfetched data. Train it "
        "with minrisk, or send null for those features.");
  }
  std::vector<std::string> source_names;
  for (const v1::Source& source : policy.sources()) source_names.push_back(source.name());
  const std::vector<std::string> features = model.layout().ListFeatureNames();
  for (const std::string& name : names) {
    const auto found = std::ranges::find(source_names, name);
    if (found == source_names.end()) {
      return InvalidArgumentError("the policy has no source ", QuoteText(name), ".",
                                  FormatSpellingHint(name, source_names),
                                  " List it under \"sources\", with its price and features.");
    }
    const v1::Source& source = policy.sources()[found - source_names.begin()];
    if (std::ranges::contains(sources, &source, &UnfetchedSource::source)) {
      return InvalidArgumentError("unfetched has ", QuoteText(name), " twice. Remove one.");
    }
    ASSIGN_OR_RETURN(sources.emplace_back(), ResolveSource(source, features));
    for (const size_t f : sources.back().features) {
      if (model.layout().features[f].text_index == FeatureLayout::kNone) continue;
      return InvalidArgumentError(
          "source ", QuoteText(name), " provides the text feature ", QuoteText(features[f]),
          ", whose value cannot be estimated. Send null for it, and take it out of the source.");
    }
  }
  return sources;
}

std::vector<double> ComputeValueOfInformation(const UnfetchedSource& source, const Model& model,
                                              std::span<const double> priors,
                                              const ActionSelector& selector,
                                              const EncodedRows& rows, size_t first_row) {
  const Columns<double> memberships = model.novelty_model()->ComputeMemberships(rows.block(0));
  std::vector<double> values(rows.size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] =
        ComputeRowValue(model.ScoreCompletions(rows, i, memberships, source.features, priors),
                        selector, first_row + i);
  }
  return values;
}

}  // namespace minrisk
