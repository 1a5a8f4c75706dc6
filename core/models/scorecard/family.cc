// The scorecard: a penalised additive logistic model, with tables for some pairs of features.

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"
#include "core/models/families.h"
#include "core/models/scorecard/search.h"

namespace minrisk {
namespace {

using scorecard::BinnedSample;
using scorecard::Constraints;
using scorecard::ScorecardHyperparameters;

constexpr size_t kDefaultPairs = 64;

// A pair table has an entry for each class. Many classes get fewer pairs, by default.
constexpr size_t kDefaultPairsTimesClasses = 2048;

// Maximum likelihood is at infinity where a bin has one class only. This penalty keeps it finite.
constexpr double kTextbookPenalty = 1e-6;
constexpr double kTextbookTolerance = 1e-12;

absl::StatusOr<Constraints> ReadConstraints(const FitInput& input) {
  const std::vector<FeatureLayout::Feature>& features = input.sample.layout.features;
  std::vector<std::string> names(features.size());
  std::ranges::transform(features, names.begin(), &FeatureLayout::Feature::name);
  Constraints constraints{input.good_class, std::vector<scorecard::Direction>(features.size())};
  const auto& monotone = input.options.settings().monotone();
  // Sorted, so that the same settings always produce the same error.
  for (const auto& [name, direction] :
       std::map<std::string, int>(monotone.begin(), monotone.end())) {
    const size_t f = std::ranges::find(names, name) - names.begin();
    const std::string location = absl::StrCat("the setting monotone names ", QuoteText(name));
    if (f == names.size()) {
      return InvalidArgumentError(location, ", which is not a feature.",
                                  FormatSpellingHint(name, names), " The features are ",
                                  QuoteTexts(names), ".");
    }
    if (features[f].numeric_index == FeatureLayout::kNone) {
      return InvalidArgumentError(location,
                                  ", which is categorical and unordered. Use a numeric one.");
    }
    if (!v1::Direction_IsValid(direction))
      return InvalidArgumentError(location, " with an unknown direction.");
    if (direction == v1::DIRECTION_INCREASING) constraints.directions[f] = 1;
    if (direction == v1::DIRECTION_DECREASING) constraints.directions[f] = -1;
  }
  return constraints;
}

std::string DescribeHyperparameters(const ScorecardHyperparameters& hyperparameters) {
  if (hyperparameters.boosted_fraction == 0 || hyperparameters.rounds == 0)
    return "The tables are smooth fits: boosting added nothing.";
  return absl::StrFormat("The tables blend smooth fits with %.0f%% of %d rounds of boosting.",
                         100 * hyperparameters.boosted_fraction, hyperparameters.rounds);
}

absl::StatusOr<FitPlan> PlanScorecard(const FitInput& input, const Progress& progress) {
  const v1::Settings& settings = input.options.settings();
  ASSIGN_OR_RETURN(const Constraints constraints, ReadConstraints(input));
  FitPlan plan;
  ScorecardHyperparameters hyperparameters;
  if (input.options.textbook()) {
    if (settings.pairs() > 0) {
      return InvalidArgumentError(
          "a textbook scorecard has no pair tables. Omit pairs or textbook.");
    }
    hyperparameters.penalty = kTextbookPenalty;
    hyperparameters.tolerance = kTextbookTolerance;
  } else {
    const size_t pairs =
        settings.has_pairs()
            ? settings.pairs()
            : std::min(kDefaultPairs, kDefaultPairsTimesClasses / input.sample.class_count);
    ASSIGN_OR_RETURN(
        const BinnedSample data,
        scorecard::BinFeatures(input.sample, settings.seed(), progress.MakeSubrange(0, 0.05)));
    ASSIGN_OR_RETURN(scorecard::SearchResult search,
                     ChooseHyperparameters(data, constraints, pairs, settings.seed(),
                                           progress.MakeSubrange(0.05, 1)));
    hyperparameters = std::move(search.hyperparameters);
    plan.out_of_fold = std::move(search.out_of_fold);
    plan.summary_messages.push_back(DescribeHyperparameters(hyperparameters));
  }
  plan.fit = [constraints, hyperparameters, seed = settings.seed()](
                 const TrainingSet& subset, const Progress& step, v1::Model& model) {
    ASSIGN_OR_RETURN(const BinnedSample data,
                     scorecard::BinFeatures(subset, seed, step.MakeSubrange(0, 0.05)));
    ASSIGN_OR_RETURN(*model.mutable_scorecard(),
                     FitScorecard(data, constraints, hyperparameters, step.MakeSubrange(0.05, 1)));
    return absl::OkStatus();
  };
  return plan;
}

}  // namespace

Family MakeScorecardFamily() {
  return {.name = "scorecard",
          .settings = {"monotone", "pairs"},
          .make_plan = PlanScorecard,
          .skips_preprocessing = true,
          .has_density = false};
}

}  // namespace minrisk
