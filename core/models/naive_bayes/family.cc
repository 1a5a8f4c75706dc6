// Naive Bayes: within a class all features are independent, each with a distribution of its own.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/base/status_macros.h"
#include "core/models/families.h"
#include "core/models/gaussian/class_gaussians.h"
#include "core/models/gaussian/mixture_fit.h"
#include "core/models/generative/scorer.h"
#include "core/models/naive_bayes/bag_of_words.h"
#include "core/models/naive_bayes/histogram.h"
#include "core/models/naive_bayes/product.h"
#include "core/models/parzen/bandwidths.h"
#include "core/models/parzen/stored_rows.h"
#include "core/schema/quantiles.h"

namespace minrisk {
namespace {

constexpr MixtureSettings kDiagonal = {.covariance = v1::COVARIANCE_DIAGONAL};

// Columns that are fitted together.
struct FeatureSubset {
  v1::Distribution distribution = v1::DISTRIBUTION_GAUSSIAN;
  v1::Factor columns;
};

absl::StatusOr<v1::Distribution> ResolveDistribution(const FeatureLayout::Feature& feature,
                                                     const v1::Settings& settings) {
  const auto named = settings.distribution().find(feature.name);
  v1::Distribution requested = feature.numeric_index == FeatureLayout::kNone
                                   ? v1::DISTRIBUTION_UNSPECIFIED
                                   : settings.numbers();
  if (named != settings.distribution().end()) requested = named->second;
  std::vector<v1::Distribution> supported = {v1::DISTRIBUTION_CATEGORICAL,
                                             v1::DISTRIBUTION_BERNOULLI};
  if (feature.text_index != FeatureLayout::kNone) supported[0] = v1::DISTRIBUTION_MULTINOMIAL;
  if (feature.numeric_index != FeatureLayout::kNone) {
    supported = {v1::DISTRIBUTION_GAUSSIAN, v1::DISTRIBUTION_HISTOGRAM, v1::DISTRIBUTION_PARZEN};
  }
  if (requested == v1::DISTRIBUTION_UNSPECIFIED) return supported[0];
  if (std::ranges::contains(supported, requested)) return requested;
  return InvalidArgumentError(
      "the distribution given for ", QuoteText(feature.name),
      " does not fit it. Numbers are gaussian, histogram or parzen; categories are "
      "categorical or bernoulli; a column named as text is multinomial or bernoulli.");
}

// The first factor has all Gaussian and categorical features. Each other feature is its own factor.
absl::StatusOr<std::vector<FeatureSubset>> PartitionFeatures(const FeatureLayout& layout,
                                                             const v1::Settings& settings) {
  std::vector<FeatureSubset> subsets(1);
  for (const FeatureLayout::Feature& feature : layout.features) {
    ASSIGN_OR_RETURN(const v1::Distribution distribution, ResolveDistribution(feature, settings));
    if (feature.categorical_index != FeatureLayout::kNone)
      subsets[0].columns.add_categories(feature.categorical_index);
    if (feature.text_index == FeatureLayout::kNone && feature.numeric_index == FeatureLayout::kNone)
      continue;
    FeatureSubset& subset =
        distribution == v1::DISTRIBUTION_GAUSSIAN ? subsets[0] : subsets.emplace_back();
    subset.distribution = distribution;
    if (feature.text_index != FeatureLayout::kNone) {
      subset.columns.add_texts(feature.text_index);
    } else {
      subset.columns.add_numbers(feature.numeric_index);
    }
  }
  return subsets;
}

// Fits one factor to each class of a training set.
class FactorFitter {
 public:
  FactorFitter(const FeatureSubset& subset, const TrainingSet& sample, const MixturePrior& prior,
               const v1::TrainOptions& options)
      : subset_(subset),
        sample_(sample),
        options_(options),
        layout_(MakeFactorLayout(subset.columns, sample.layout)) {
    prior_.shrinkage = prior.shrinkage;
    prior_.ridge = prior.ridge;
    for (const int32_t j : subset.columns.numbers()) {
      prior_.means.push_back(prior.means[j]);
      prior_.class_means.push_back(prior.class_means[j]);
      prior_.variances.push_back(prior.variances[j]);
    }
    for (const int32_t j : subset.columns.categories())
      prior_.pseudo_counts.push_back(prior.pseudo_counts[j]);
  }

  // Fits the first factor for every class. `rows` has all rows, with only this factor's columns.
  absl::StatusOr<std::vector<v1::Density>> FitGaussians(const WeightedRows& rows,
                                                        const v1::Model& model,
                                                        const Progress& progress) const {
    MixtureProblem problem(rows, layout_, prior_, kDiagonal);
    problem.known_classes = {sample_.labels, {model.classes().begin(), model.classes().end()}};
    return FitClassGaussians(problem, progress);
  }

  // Fits any other factor. `rows` has one class's rows, with only this factor's columns.
  v1::Density FitFactor(const WeightedRows& rows) const {
    v1::Density density;
    if (subset_.distribution == v1::DISTRIBUTION_HISTOGRAM) {
      *density.mutable_histogram() = FitHistogram(rows);
    } else if (subset_.distribution == v1::DISTRIBUTION_PARZEN) {
      *density.mutable_parzen() = FitParzen(rows);
    } else {
      *density.mutable_words() = FitWords(rows);
    }
    return density;
  }

 private:
  // All classes have the same bins: by default, by the Rice rule for the smallest class.
  v1::Histogram FitHistogram(const WeightedRows& rows) const {
    const double* all = sample_.rows.numbers[subset_.columns.numbers(0)];
    auto [low, high] = FindMinMax({all, sample_.size()});
    // A fold may have one value, or none.
    if (std::isnan(low)) low = high = 0;
    if (high == low) high += std::max(1.0, std::abs(low));
    const double min_class_rows =
        std::ranges::min(sample_.SumClassWeights()) / sample_.GetUnitWeight();
    const int bins =
        options_.settings().has_bins()
            ? options_.settings().bins()
            : static_cast<int>(std::clamp(std::ceil(2 * std::cbrt(min_class_rows)), 2.0, 200.0));
    // By default, a pseudo-count of 2 per bin is divided among the classes by weight, so that an
    // empty bin favors no class.
    const double default_pseudo_count =
        2 * sample_.GetUnitWeight() * rows.total_weight() / sample_.total_weight();
    return HistogramDensity::FitDensity(
        rows.rows.numbers[0], rows.weights, low, high, bins,
        GetUniformPseudoCount(options_, bins + 2).value_or(default_pseudo_count));
  }

  v1::Parzen FitParzen(const WeightedRows& rows) const {
    std::vector<WeightedValue> value_weights =
        SumWeightsByValue(rows.rows.numbers[0], rows.weights);
    if (value_weights.empty()) value_weights.push_back({prior_.means[0], 1});
    WeightedRows values{EncodedRows(layout_, value_weights.size()), {}};
    for (const auto [value, weight] : value_weights) {
      values.rows.numbers[0][values.size()] = value;
      values.weights.push_back(weight);
    }
    const v1::Settings& settings = options_.settings();
    const bool by_default =
        settings.width_rule() == v1::WIDTH_RULE_UNSPECIFIED && !settings.has_width();
    v1::Parzen parzen = MakeKernel(values, layout_, prior_, settings,
                                   by_default ? v1::WIDTH_RULE_SILVERMAN : settings.width_rule(),
                                   settings.has_width() ? settings.width() : 1);
    *parzen.mutable_rows() = SerializeRows(MakeKernelCenters(values, layout_, options_));
    return parzen;
  }

  v1::Words FitWords(const WeightedRows& rows) const {
    const v1::Settings& settings = options_.settings();
    const bool presence = subset_.distribution == v1::DISTRIBUTION_BERNOULLI;
    const int vocabulary = layout_.vocabulary_sizes[0];
    const double uniform = GetUniformPseudoCount(options_, presence ? 2 : vocabulary)
                               .value_or(sample_.GetUnitWeight());
    BagOfWords::Smoothing smoothing{uniform, uniform};
    if (presence && settings.has_beta_a()) smoothing = {settings.beta_a(), settings.beta_b()};
    return BagOfWords::FitDensity(rows.rows.texts[0], rows.weights, vocabulary, presence,
                                  smoothing);
  }

  const FeatureSubset& subset_;
  const TrainingSet& sample_;
  const v1::TrainOptions& options_;
  FeatureLayout layout_;
  MixturePrior prior_;
};

absl::Status FitNaiveBayes(const TrainingSet& sample, const v1::TrainOptions& options,
                           std::span<const FeatureSubset> subsets, const Progress& progress,
                           v1::Model& model) {
  const MixturePrior prior =
      MakeMixturePrior(sample, options, GetDefaultShrinkage(sample.layout, kDiagonal));
  const FactorFitter first(subsets[0], sample, prior, options);
  if (subsets.size() == 1) {
    ASSIGN_OR_RETURN(const auto gaussians, first.FitGaussians(sample, model, progress));
    model.mutable_generative()->mutable_densities()->Add(gaussians.begin(), gaussians.end());
    return absl::OkStatus();
  }
  const auto select_columns = [](const FeatureSubset& subset, const WeightedRows& rows) {
    return WeightedRows{SelectFactorColumns(subset.columns, rows.rows.all()), rows.weights};
  };
  ASSIGN_OR_RETURN(const auto gaussians, first.FitGaussians(select_columns(subsets[0], sample),
                                                            model, progress.MakeSubrange(0, 0)));
  const auto fit_class = [&](const WeightedRows& rows, size_t label,
                             const Progress& step) -> absl::StatusOr<v1::Density> {
    v1::Density density;
    for (size_t p = 0; p < subsets.size(); ++p) {
      RETURN_IF_ERROR(step.MakeStep(p, subsets.size()).ReportFraction(0));
      v1::Factor& factor = *density.mutable_product()->add_factors() = subsets[p].columns;
      *factor.mutable_density() = p == 0 ? gaussians[label]
                                         : FactorFitter(subsets[p], sample, prior, options)
                                               .FitFactor(select_columns(subsets[p], rows));
    }
    return density;
  };
  return FitGenerativeModel(sample, fit_class, progress, model);
}

absl::StatusOr<FitPlan> PlanNaiveBayes(const FitInput& input, const Progress& /*progress*/) {
  const TrainingSet& sample = input.sample;
  const v1::Settings& settings = input.options.settings();
  if (settings.width_rule() == v1::WIDTH_RULE_LEAVE_ONE_OUT) {
    return InvalidArgumentError(
        "naive_bayes takes its widths from a rule or as given. Use the family parzen for "
        "leave-one-out.");
  }
  RETURN_IF_ERROR(CheckMixtureSize(sample.layout, kDiagonal, sample.class_count));
  RETURN_IF_ERROR(CheckNamedWidths(settings, sample.layout));
  ASSIGN_OR_RETURN(const std::vector<FeatureSubset> subsets,
                   PartitionFeatures(sample.layout, settings));
  const auto has_distribution = [&](v1::Distribution target) {
    return std::ranges::contains(subsets, target, &FeatureSubset::distribution);
  };
  if (has_distribution(v1::DISTRIBUTION_PARZEN)) {
    RETURN_IF_ERROR(CheckStorable(sample.rows));
  } else if (settings.has_kernel() || settings.has_width() || settings.has_width_rule() ||
             !settings.widths().empty()) {
    return InvalidArgumentError(
        "a kernel or width is given, but no feature has one. Add the setting numbers=parzen.");
  }
  if (settings.has_bins() && !has_distribution(v1::DISTRIBUTION_HISTOGRAM)) {
    return InvalidArgumentError(
        "bins is given, but no feature is a histogram. Add the setting numbers=histogram.");
  }
  FitPlan plan;
  // A word's probability is held in the message, and twice in the loaded density.
  const size_t word_count = std::accumulate(sample.layout.vocabulary_sizes.begin(),
                                            sample.layout.vocabulary_sizes.end(), size_t{0});
  plan.fit_bytes = EstimateMixtureFitBytes(sample.layout, kDiagonal, sample.class_count) +
                   3 * sizeof(double) * sample.class_count * word_count;
  plan.fit = [input, subsets](const TrainingSet& subset, const Progress& progress,
                              v1::Model& model) {
    return FitNaiveBayes(subset, input.options, subsets, progress, model);
  };
  return plan;
}

// Laplace smoothing is often too strong for a large vocabulary.
std::vector<v1::Settings> ListNaiveBayesAlternatives(const TrainingSet& sample,
                                                     const v1::Settings& requested) {
  if (sample.layout.vocabulary_sizes.empty() || requested.has_smoothing() || requested.has_m())
    return {};
  v1::Settings light;
  light.set_smoothing(0.1 * sample.GetUnitWeight());
  return {light};
}

}  // namespace

Family MakeNaiveBayesFamily() {
  return {.name = "naive_bayes",
          .settings = {"beta_a", "beta_b", "bins", "distribution", "kernel", "m", "numbers",
                       "ridge", "shrinkage", "smoothing", "width", "width_rule", "widths"},
          .make_plan = PlanNaiveBayes,
          .supports_text = true,
          .list_alternatives = ListNaiveBayesAlternatives};
}

}  // namespace minrisk
