// Logistic regression: log-scores that are linear in the numeric features and have an entry per
// level. Minimizes the log loss plus ridge / 2 times the sum of squared parameters, with
// unpenalized intercepts. With two classes the first one's score is 0; with more, each has its own.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/base/lbfgs.h"
#include "core/base/parallel.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/kernels/moments.h"
#include "core/kernels/softmax.h"
#include "core/models/families.h"
#include "core/models/gaussian/discriminants.h"
#include "core/models/logistic/scorer.h"

namespace minrisk {
namespace {

constexpr size_t kMaxParameters = 2'000'000;

// Rows are summed in chunks whose count depends on the row count, not on the thread count.
constexpr size_t kMaxChunks = 16;
constexpr size_t kMinChunkBlocks = 8;

size_t CountParametersPerClass(const FeatureLayout& layout) {
  return std::accumulate(layout.level_counts.begin(), layout.level_counts.end(),
                         1 + layout.numeric_count);
}

// The parameter vector has, per class: the intercept, the coefficients, each category's entries.
class LogisticProblem {
 public:
  LogisticProblem(const TrainingSet& sample, double ridge)
      : sample_(sample),
        ridge_(ridge),
        first_free_(sample.class_count == 2 ? 1 : 0),
        stride_(CountParametersPerClass(sample.layout)),
        sums_of_squares_({sample.total_weight()}) {
    for (size_t j = 0; j < sample.layout.numeric_count; ++j) {
      const Moments moments = ComputeMoments(sample.rows.numbers[j], sample.weights);
      means_.push_back(moments.mean);
      sums_of_squares_.push_back(moments.weight * moments.variance);
    }
    for (size_t j = 0; j < sample.layout.level_counts.size(); ++j) {
      std::vector<double>& probabilities = level_fractions_.emplace_back(
          CountLevels(sample.rows.categories[j], sample.weights, sample.layout.level_counts[j]));
      sums_of_squares_.append_range(probabilities);
      const double known_weight = std::accumulate(probabilities.begin(), probabilities.end(), 0.0);
      for (double& fraction : probabilities)
        fraction = known_weight > 0 ? fraction / known_weight : 0;
    }
  }

  size_t size() const { return (sample_.class_count - first_free_) * stride_; }

  // The Hessian's diagonal at the priors.
  std::vector<double> ComputeCurvatures() const {
    const std::vector<double> weights = sample_.SumClassWeights();
    std::vector<double> curvatures;
    for (size_t c = first_free_; c < weights.size(); ++c) {
      const double fraction = weights[c] / sums_of_squares_[0];
      for (const double sum_of_squares : sums_of_squares_) {
        const double curvature = fraction * (1 - fraction) * sum_of_squares + ridge_;
        curvatures.push_back(curvature > 0 ? curvature : 1);
      }
    }
    return curvatures;
  }

  // Each category's entries are centered, so that an unknown level gets the training mean.
  v1::Linear SerializeParameters(std::span<const double> parameters) const {
    v1::Linear serialized;
    serialized.mutable_means()->Add(means_.begin(), means_.end());
    const std::vector<double> zeros(stride_);
    for (size_t c = 0; c < sample_.class_count; ++c) {
      const double* next =
          c < first_free_ ? zeros.data() : &parameters[(c - first_free_) * stride_];
      v1::LinearScore& score = *serialized.add_classes();
      score.set_intercept(*next++);
      score.mutable_coefficients()->Add(next, next + means_.size());
      next += means_.size();
      for (const std::vector<double>& probabilities : level_fractions_) {
        const double mean =
            std::inner_product(probabilities.begin(), probabilities.end(), next, 0.0);
        for (double& entry :
             ResizeField(*score.add_levels()->mutable_values(), probabilities.size()))
          entry = *next++ - mean;
      }
    }
    return serialized;
  }

  absl::StatusOr<double> ComputeLoss(std::span<const double> parameters,
                                     std::span<double> gradient) const {
    ASSIGN_OR_RETURN(const auto scorer, LoadLinearScorer(SerializeParameters(parameters),
                                                         sample_.class_count, sample_.layout));
    const size_t blocks = sample_.rows.block_count();
    const size_t chunk_count = std::clamp<size_t>(blocks / kMinChunkBlocks, 1, kMaxChunks);
    Columns<double> sums(chunk_count, size() + 1);  // The gradient, then the loss.
    RETURN_IF_ERROR(ParallelFor(chunk_count, [&](size_t chunk) {
      for (size_t b = blocks * chunk / chunk_count; b < blocks * (chunk + 1) / chunk_count; ++b) {
        sums[chunk][size()] += AddBlock(*scorer, sample_.rows.block(b), sums[chunk]);
      }
      return absl::OkStatus();
    }));
    for (size_t chunk = 1; chunk < chunk_count; ++chunk) {
      for (size_t p = 0; p <= size(); ++p) sums[0][p] += sums[chunk][p];
    }
    double loss = sums[0][size()];
    for (size_t start = 0; start < size(); start += stride_) CenterLevels(sums[0] + start);
    for (size_t p = 0; p < size(); ++p) {
      const double ridge_gradient = p % stride_ == 0 ? 0 : ridge_ * parameters[p];
      gradient[p] = sums[0][p] + ridge_gradient;
      loss += ridge_gradient * parameters[p] / 2;
    }
    return loss;
  }

 private:
  // Adds the block's contribution to `gradient`, before centering, and returns its loss.
  double AddBlock(const Scorer& scorer, const RowBlock& rows, double* gradient) const {
    const int32_t* labels = &sample_.labels[rows.first];
    const double* weights = &sample_.weights[rows.first];
    Columns<double> probabilities(sample_.class_count, rows.size());
    scorer.AddLogScores(rows, probabilities.view());
    std::array<double, kBlockRows> label_scores;
    for (size_t i = 0; i < rows.size(); ++i) label_scores[i] = probabilities[labels[i]][i];
    std::array<double, kBlockRows> log_totals;
    ApplySoftmax(probabilities.view(), log_totals.data());
    double loss = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      loss += weights[i] * (log_totals[i] - label_scores[i]);
      probabilities[labels[i]][i] -= 1;
    }

    std::array<double, kBlockRows> errors{};
    std::vector<double> unused(means_.size());
    for (size_t c = first_free_; c < sample_.class_count; ++c) {
      std::transform(weights, weights + rows.size(), probabilities[c], errors.data(),
                     std::multiplies());
      *gradient++ += std::accumulate(errors.begin(), errors.end(), 0.0);
      AddSquares(rows.numbers, errors.data(), means_.data(), unused.data(), gradient,
                 unused.data());
      gradient += means_.size();
      for (size_t j = 0; j < level_fractions_.size(); gradient += level_fractions_[j++].size()) {
        for (size_t i = 0; i < rows.size(); ++i) {
          if (rows.categories[j][i] != kUnknownLevel) gradient[rows.categories[j][i]] += errors[i];
        }
      }
    }
    return loss;
  }

  // Backpropagates one class's `gradient` through the centering in SerializeParameters.
  void CenterLevels(double* gradient) const {
    gradient += 1 + means_.size();
    for (const std::vector<double>& probabilities : level_fractions_) {
      const double sum = std::accumulate(gradient, gradient + probabilities.size(), 0.0);
      for (const double fraction : probabilities) *gradient++ -= fraction * sum;
    }
  }

  const TrainingSet& sample_;
  double ridge_;
  size_t first_free_;
  size_t stride_;
  std::vector<double>
      sums_of_squares_;  // Per parameter of a class, the weighted sum of its input's squares.
  std::vector<double> means_;
  std::vector<std::vector<double>> level_fractions_;
};

absl::Status FitLogistic(const TrainingSet& sample, const v1::TrainOptions& options,
                         const Progress& progress, v1::Model& model) {
  const v1::Settings& settings = options.settings();
  const LogisticProblem problem(sample, settings.has_ridge() || options.textbook()
                                            ? settings.ridge()
                                            : sample.GetUnitWeight());
  const LbfgsOptions search{
      .curvatures = problem.ComputeCurvatures(),
      .tolerance = settings.has_tolerance() ? settings.tolerance() : 1e-14,
      .max_iterations = settings.has_max_iterations() ? settings.max_iterations() : 500};
  std::vector<double> parameters(problem.size());
  double evaluations = 0;
  const auto loss = [&](std::span<const double> x,
                        std::span<double> gradient) -> absl::StatusOr<double> {
    RETURN_IF_ERROR(progress.ReportFraction(1 - std::exp(-++evaluations / 50)));
    return problem.ComputeLoss(x, gradient);
  };
  RETURN_IF_ERROR(MinimizeByLbfgs(loss, search, parameters));
  if (evaluations > search.max_iterations) {
    model.mutable_training()->add_notes(
        "The fit may not have converged (see max_iterations and ridge).");
  }
  *model.mutable_linear() = problem.SerializeParameters(parameters);
  AddLinearDiscriminants(model);
  return absl::OkStatus();
}

absl::StatusOr<FitPlan> PlanLogistic(const FitInput& input, const Progress& /*progress*/) {
  const size_t parameters = input.sample.class_count * CountParametersPerClass(input.sample.layout);
  if (parameters > kMaxParameters) {
    return InvalidArgumentError("the model would have ", parameters,
                                " parameters, and the limit is ", kMaxParameters,
                                ". Group rare levels, or use naive_bayes.");
  }
  FitPlan plan;
  // Each chunk of rows has its own gradient.
  plan.fit_bytes = parameters * (kLbfgsBytesPerParameter + kMaxChunks * sizeof(double));
  plan.fit = [input](const TrainingSet& sample, const Progress& progress, v1::Model& model) {
    return FitLogistic(sample, input.options, progress, model);
  };
  return plan;
}

// Many weak features, or rare levels, need a larger ridge than the default.
std::vector<v1::Settings> ListLogisticAlternatives(const TrainingSet& sample,
                                                   const v1::Settings& user_settings) {
  if (user_settings.has_ridge()) return {};
  v1::Settings strong;
  strong.set_ridge(20 * sample.GetUnitWeight());
  return {strong};
}

}  // namespace

Family MakeLogisticFamily() {
  return {.name = "logistic",
          .settings = {"max_iterations", "ridge", "tolerance"},
          .make_plan = PlanLogistic,
          .has_density = false,
          .list_alternatives = ListLogisticAlternatives};
}

}  // namespace minrisk
