// Gaussian mixtures: each class is a mixture with its own number of components, fitted by EM.

#include <numeric>
#include <vector>

#include "core/base/status_macros.h"
#include "core/models/families.h"
#include "core/models/gaussian/mixture_fit.h"
#include "core/models/generative/scorer.h"

namespace minrisk {
namespace {

constexpr int kMaxAutoComponents = 10;
constexpr size_t kMaxTracePoints = 200;

// Above this many numeric columns, a full covariance is slow to fit and usually underdetermined.
constexpr size_t kMaxFullCovarianceColumns = 100;

MixtureSettings ReadSettings(const FeatureLayout& layout, const v1::Settings& user_settings) {
  MixtureSettings settings;
  settings.covariance = layout.numeric_count <= kMaxFullCovarianceColumns ? v1::COVARIANCE_FULL
                                                                          : v1::COVARIANCE_DIAGONAL;
  if (user_settings.covariance() != v1::COVARIANCE_UNSPECIFIED)
    settings.covariance = user_settings.covariance();
  if (user_settings.method() != v1::METHOD_UNSPECIFIED) settings.method = user_settings.method();
  if (settings.method != v1::METHOD_EM) settings.covariance = v1::COVARIANCE_SPHERICAL;
  if (user_settings.has_variance()) settings.variance = user_settings.variance();
  if (user_settings.has_max_iterations()) settings.max_iterations = user_settings.max_iterations();
  if (user_settings.has_tolerance()) settings.tolerance = user_settings.tolerance();
  if (user_settings.has_starts()) settings.starts = user_settings.starts();
  return settings;
}

MixturePrior MakePrior(const TrainingSet& sample, const v1::TrainOptions& options,
                       const MixtureSettings& settings) {
  return MakeMixturePrior(sample, options, GetDefaultShrinkage(sample.layout, settings));
}

void RecordFitSummary(const MixtureFit& fit, const std::string& class_name, bool labeled,
                      v1::TrainingSummary& summary) {
  const size_t iterations = fit.trace.size() - 1;
  const std::string subject =
      labeled ? absl::StrCat("Class ", QuoteText(class_name)) : "The mixture";
  summary.add_notes(absl::StrCat(subject, ": components: ", fit.mixture.components_size(),
                                 ", EM iterations: ", iterations,
                                 fit.converged ? "." : ", not converged (see max_iterations)."));
  v1::Curve& trace = *summary.add_traces();
  trace.set_name(class_name);
  trace.set_chosen(static_cast<double>(iterations));
  for (size_t i = 0; i <= iterations; ++i) {
    if (i % (iterations / kMaxTracePoints + 1) != 0 && i != iterations) continue;
    trace.add_x(static_cast<double>(i));
    trace.add_y(fit.trace[i]);
  }
}

absl::Status FitGmm(const TrainingSet& sample, const v1::TrainOptions& options,
                    std::span<const int> components, const Progress& progress, v1::Model& model) {
  const MixtureSettings settings = ReadSettings(sample.layout, options.settings());
  const MixturePrior prior = MakePrior(sample, options, settings);
  const auto fit_class = [&](const WeightedRows& rows, size_t label,
                             const Progress& step) -> absl::StatusOr<v1::Density> {
    ASSIGN_OR_RETURN(MixtureFit fit,
                     FitMixture({rows, sample.layout, prior, settings}, components[label],
                                options.settings().seed(), step));
    RecordFitSummary(fit, model.classes(static_cast<int>(label)), !options.no_label(),
                     *model.mutable_training());
    v1::Density density;
    *density.mutable_mixture() = std::move(fit.mixture);
    return density;
  };
  return FitGenerativeModel(sample, fit_class, progress, model);
}

absl::StatusOr<FitPlan> PlanGmm(const FitInput& input, const Progress& progress) {
  const TrainingSet& sample = input.sample;
  const v1::Settings& user_settings = input.options.settings();
  const MixtureSettings settings = ReadSettings(sample.layout, user_settings);
  const int max_components =
      user_settings.has_components() ? user_settings.components() : kMaxAutoComponents;
  RETURN_IF_ERROR(CheckMixtureSize(sample.layout, settings, max_components * sample.class_count));
  const MixturePrior prior = MakePrior(sample, input.options, settings);
  std::vector<int> components(sample.class_count, max_components);
  for (int c = 0; c < input.metadata.classes_size() && !user_settings.has_components(); ++c) {
    const absl::StatusOr<int> chosen = ChooseComponentCount(
        {sample.GatherClassRows(c), sample.layout, prior, settings}, max_components,
        user_settings.seed(), progress.MakeStep(c, sample.class_count));
    RETURN_IF_ERROR(PrependClassName(input.metadata.classes(c), chosen.status()));
    components[c] = *chosen;
  }
  FitPlan plan;
  plan.fit_bytes = EstimateMixtureFitBytes(
      sample.layout, settings, std::accumulate(components.begin(), components.end(), size_t{0}));
  plan.fit = [input, components](const TrainingSet& subset, const Progress& step,
                                 v1::Model& model) {
    return FitGmm(subset, input.options, components, step, model);
  };
  return plan;
}

// BIC measures density fit, which more components can improve while classification gets worse.
std::vector<v1::Settings> ListGmmAlternatives(const TrainingSet& /*sample*/,
                                              const v1::Settings& user_settings) {
  if (user_settings.has_components()) return {};
  v1::Settings single;
  single.set_components(1);
  return {single};
}

}  // namespace

Family MakeGmmFamily() {
  return {
      .name = "gmm",
      .settings = {"beta_a", "beta_b", "components", "covariance", "m", "max_iterations", "method",
                   "ridge", "shrinkage", "smoothing", "starts", "tolerance", "variance"},
      .make_plan = PlanGmm,
      .list_alternatives = ListGmmAlternatives};
}

}  // namespace minrisk
