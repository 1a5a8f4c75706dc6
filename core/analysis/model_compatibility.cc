#include "core/analysis/model_compatibility.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/analysis/profile_comparison.h"
#include "core/base/errors.h"
#include "core/schema/units.h"

namespace minrisk {
namespace {

// The row count that determines the sampling noise of a training summary.
double EstimateRowCount(const v1::Model& model) {
  // For a model with no summary, whose features are taken as stated.
  constexpr double kDefaultRowCount = 1000;
  // The summary has only the total weight, and weights may be normalized to sum to 1.
  constexpr double kMinWeightedRowCount = 100;
  const v1::TrainingSummary& summary = model.training();
  if (!std::isfinite(summary.rows()) || summary.rows() <= 0) return kDefaultRowCount;
  return summary.options().weight().empty() ? summary.rows()
                                            : std::max(summary.rows(), kMinWeightedRowCount);
}

using FeaturesByName = std::map<absl::string_view, ProfiledFeature>;

FeaturesByName IndexFeatures(const v1::Model& model) {
  const auto& profiles = model.training().profiles();
  FeaturesByName features;
  for (int index = 0; index < model.features_size(); ++index) {
    const v1::Feature& feature = model.features(index);
    const bool has_profile = index < profiles.size() && profiles[index].name() == feature.name();
    features.emplace(
        feature.name(),
        ProfiledFeature{
            .feature = feature,
            .profile = has_profile ? profiles[index] : v1::FeatureProfile::default_instance(),
            .row_count = EstimateRowCount(model)});
  }
  return features;
}

// Appends the result of `compare` for each feature that both versions have.
void CompareSharedFeatures(const v1::Model& current, const v1::Model& candidate,
                           const auto& compare, std::vector<std::string>& differences) {
  const FeaturesByName current_features = IndexFeatures(current);
  for (const auto& [name, feature] : IndexFeatures(candidate)) {
    const auto found = current_features.find(name);
    if (found == current_features.end()) continue;
    if (auto difference = compare(found->second, feature)) {
      differences.push_back(*std::move(difference));
    }
  }
}

absl::string_view GetTypeName(const v1::Feature& feature) {
  if (feature.has_number()) return "a number";
  return feature.has_text() ? "text" : "a category";
}

std::optional<std::string> FindInputChange(const ProfiledFeature& current,
                                           const ProfiledFeature& candidate) {
  if (current.feature.kind_case() == candidate.feature.kind_case()) {
    return FindDistributionChange(current, candidate);
  }
  return absl::StrCat("it reads ", QuoteText(current.feature.name()), " as ",
                      GetTypeName(candidate.feature), " instead of ", GetTypeName(current.feature));
}

std::optional<std::string> FindAddedFeatures(const v1::Model& current, const v1::Model& candidate) {
  const FeaturesByName current_features = IndexFeatures(current);
  std::vector<std::string> added;
  for (const v1::Feature& feature : candidate.features()) {
    if (!current_features.contains(feature.name())) added.push_back(feature.name());
  }
  if (added.empty()) return std::nullopt;
  return absl::StrCat("it also needs ", QuoteTexts(added));
}

std::vector<std::string> SortClasses(const v1::Model& model) {
  std::vector<std::string> classes(model.classes().begin(), model.classes().end());
  std::ranges::sort(classes);
  return classes;
}

std::string DescribePoints(const v1::Points& points) {
  return absl::StrFormat("%g at odds of %g and %g more per doubling", points.base_points(),
                         points.base_odds(), points.points_to_double());
}

// Requires the same classes.
std::optional<std::string> FindScoreChange(const v1::Model& current, const v1::Model& candidate) {
  if (!current.has_points()) return std::nullopt;
  if (!candidate.has_points()) return "it returns no score";
  if (current.good_class() != candidate.good_class()) {
    return absl::StrCat("its good_class is ", QuoteText(candidate.good_class()), " instead of ",
                        QuoteText(current.good_class()), ", so a high score means another class");
  }
  // Different parameters can define the same scale.
  const auto compute_score = [](const v1::Points& points, double odds) {
    return points.base_points() + points.points_to_double() * std::log2(odds / points.base_odds());
  };
  const auto has_same_score = [&](double odds) {
    return std::abs(compute_score(current.points(), odds) -
                    compute_score(candidate.points(), odds)) <=
           1e-6 * current.points().points_to_double();
  };
  if (has_same_score(1) && has_same_score(100)) return std::nullopt;
  return absl::StrCat("its score is ", DescribePoints(candidate.points()), ", instead of ",
                      DescribePoints(current.points()));
}

// 0 if the model has no prior for its good class.
double GetGoodPrior(const v1::Model& model) {
  const auto index =
      std::ranges::find(model.classes(), model.good_class()) - model.classes().begin();
  return index < model.priors_size() ? model.priors(static_cast<int>(index)) : 0;
}

// Detects swapped labels, or a sample that was rebalanced. Requires the same good class.
std::optional<std::string> FindBaseRateChange(const v1::Model& current,
                                              const v1::Model& candidate) {
  constexpr double kDriftOddsRatio = 2;
  constexpr double kMaxOddsRatio = 4;
  if (!current.has_training() || !candidate.has_training()) return std::nullopt;
  const double old_prior = GetGoodPrior(current);
  const double new_prior = GetGoodPrior(candidate);
  const double log_odds_ratio =
      std::abs(std::log(new_prior / (1 - new_prior) / (old_prior / (1 - old_prior))));
  const double standard_error =
      std::sqrt(1 / (EstimateRowCount(current) * old_prior * (1 - old_prior)) +
                1 / (EstimateRowCount(candidate) * new_prior * (1 - new_prior)));
  if (std::exp(log_odds_ratio) > kMaxOddsRatio &&
      std::exp(log_odds_ratio - 3 * standard_error) > kDriftOddsRatio) {
    return absl::StrFormat("it has the class %s in %.3g%% of its training rows instead of %.3g%%",
                           QuoteText(current.good_class()), 100 * new_prior, 100 * old_prior);
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> FindInputIncompatibilities(const v1::Model& current,
                                                    const v1::Model& candidate) {
  std::vector<std::string> differences = DescribeScaleMismatches(candidate, current);
  CompareSharedFeatures(current, candidate, FindInputChange, differences);
  return differences;
}

std::vector<std::string> FindModelIncompatibilities(const v1::Model& current,
                                                    const v1::Model& candidate) {
  std::vector<std::string> differences = FindInputIncompatibilities(current, candidate);
  const auto append = [&](std::optional<std::string> difference) {
    if (difference) differences.push_back(*std::move(difference));
  };
  append(FindAddedFeatures(current, candidate));
  if (SortClasses(current) != SortClasses(candidate)) {
    append(absl::StrCat("its classes are ", QuoteTexts(SortClasses(candidate)), " instead of ",
                        QuoteTexts(SortClasses(current))));
    return differences;
  }
  append(FindScoreChange(current, candidate));
  if (current.good_class() == candidate.good_class()) {
    append(FindBaseRateChange(current, candidate));
    CompareSharedFeatures(current, candidate, FindEffectReversal, differences);
  }
  return differences;
}

}  // namespace minrisk
