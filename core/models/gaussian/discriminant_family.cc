// One Gaussian per class: with its own covariance (qda), or with one that all share (lda).

#include <vector>

#include "core/base/status_macros.h"
#include "core/models/families.h"
#include "core/models/gaussian/class_gaussians.h"
#include "core/models/gaussian/discriminants.h"
#include "core/models/gaussian/mixture_fit.h"

namespace minrisk {
namespace {

// The estimates are iterative only with missing values, and should then converge tightly.
constexpr double kTolerance = 1e-6;

// Above this column count, a full covariance dominated by its prior does not justify its cost.
constexpr size_t kWideColumnCount = 200;

absl::Status FitGaussian(const TrainingSet& sample, const v1::TrainOptions& options,
                         const MixtureSettings& settings, const Progress& progress,
                         v1::Model& model) {
  const MixturePrior prior =
      MakeMixturePrior(sample, options, GetDefaultShrinkage(sample.layout, settings));
  MixtureProblem problem(sample, sample.layout, prior, settings);
  problem.known_classes = {sample.labels, {model.classes().begin(), model.classes().end()}};
  ASSIGN_OR_RETURN(const std::vector<v1::Density> densities, FitClassGaussians(problem, progress));
  model.mutable_generative()->mutable_densities()->Add(densities.begin(), densities.end());
  AddGaussianDiscriminants(settings.pools_covariance(), model);
  return absl::OkStatus();
}

template <v1::Covariance Default>
absl::StatusOr<FitPlan> PlanGaussian(const FitInput& input, const Progress& /*progress*/) {
  const v1::Covariance requested = input.options.settings().covariance();
  MixtureSettings settings{
      .covariance = requested == v1::COVARIANCE_UNSPECIFIED ? Default : requested,
      .tolerance = kTolerance};
  FitPlan plan;
  const size_t columns = input.sample.layout.numeric_count;
  if (requested == v1::COVARIANCE_UNSPECIFIED && !input.options.textbook() &&
      columns > kWideColumnCount && columns > input.sample.size()) {
    settings.pooled = settings.pools_covariance();
    settings.covariance = v1::COVARIANCE_DIAGONAL;
    plan.summary_messages.emplace_back(
        "The covariance is diagonal, since the columns outnumber the rows.");
  }
  RETURN_IF_ERROR(CheckMixtureSize(input.sample.layout, settings, input.sample.class_count));
  plan.fit_bytes = EstimateMixtureFitBytes(input.sample.layout, settings, input.sample.class_count);
  plan.fit = [input, settings](const TrainingSet& sample, const Progress& progress,
                               v1::Model& model) {
    return FitGaussian(sample, input.options, settings, progress, model);
  };
  return plan;
}

// Nearly collinear columns make a covariance ill-conditioned at any row count.
std::vector<v1::Settings> ListGaussianAlternatives(const TrainingSet& sample,
                                                   const v1::Settings& requested) {
  if (requested.has_shrinkage() || requested.has_ridge() || sample.layout.numeric_count == 0)
    return {};
  v1::Settings regularized;
  regularized.set_ridge(0.1);
  return {regularized};
}

}  // namespace

Family MakeLdaFamily() {
  return {.name = "lda",
          .settings = {"beta_a", "beta_b", "m", "ridge", "shrinkage", "smoothing"},
          .make_plan = PlanGaussian<v1::COVARIANCE_SHARED>};
}

Family MakeQdaFamily() {
  return {.name = "qda",
          .settings = {"beta_a", "beta_b", "covariance", "m", "ridge", "shrinkage", "smoothing"},
          .make_plan = PlanGaussian<v1::COVARIANCE_FULL>,
          .list_alternatives = ListGaussianAlternatives};
}

}  // namespace minrisk
