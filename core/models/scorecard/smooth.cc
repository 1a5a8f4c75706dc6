#include "core/models/scorecard/smooth.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "core/base/lbfgs.h"
#include "core/base/status_macros.h"
#include "core/kernels/softmax.h"
#include "tbb/parallel_for.h"

namespace minrisk::scorecard {
namespace {

constexpr int kMaxIterations = 300;

// The mean of p (1 - p) at the fit, as a fraction of that at the prior.
constexpr double kFittedCurvature = 0.7;

// Rows are summed in parallel chunks, whose count depends only on the row count.
constexpr size_t kMinChunkRows = 16'384;
constexpr size_t kMaxChunks = 16;

// The penalty coefficient for monotonicity violations, as a fraction of the loss's curvature.
constexpr double kStiffness = 0.5;

// Replaces `table` with the mean of its monotone upper and lower envelopes.
void MakeMonotone(std::span<double> table, Direction direction) {
  if (direction < 0) std::ranges::reverse(table);
  std::vector<double> above(table.size());
  std::inclusive_scan(table.begin(), table.end(), above.begin(), std::ranges::max);
  std::inclusive_scan(table.rbegin(), table.rend(), table.rbegin(), std::ranges::min);
  for (size_t i = 0; i < table.size(); ++i) table[i] = (table[i] + above[i]) / 2;
  if (direction < 0) std::ranges::reverse(table);
}

void AddTables(const ScoreTables& chunk, ScoreTables& sum) {
  for (size_t c = 0; c < sum.intercept.size(); ++c) {
    sum.intercept[c] += chunk.intercept[c];
    for (size_t f = 0; f < sum.main_effects.size(); ++f) {
      double* const out = sum.main_effects[f][c];
      std::transform(out, out + sum.main_effects[f].rows(), chunk.main_effects[f][c], out,
                     std::plus());
    }
  }
}

size_t CountPartialSums(size_t row_count) {
  return std::clamp<size_t>(row_count / kMinChunkRows, 1, kMaxChunks);
}

}  // namespace

size_t SmoothFit::EstimateBytes(const ScorecardProblem& problem) {
  size_t parameters_per_class = 1;
  size_t table_rows = 0;
  for (const FeatureBins& bins : problem.data.features) {
    parameters_per_class += bins.size();
    table_rows += RoundUp(bins.size() + 1, kPadding) + kPadding / 2;
  }
  // The fit's tables, a gradient per partial sum, and the one that those are copied from.
  const size_t table_copy_count = CountPartialSums(problem.rows()) + 2;
  return (problem.classes() - problem.first_fitted()) * parameters_per_class *
             kLbfgsBytesPerParameter +
         table_copy_count * problem.classes() * table_rows * sizeof(double);
}

SmoothFit::SmoothFit(const ScorecardProblem& problem, std::span<const PriorBasis> bases)
    : problem_(problem),
      bases_(bases),
      curvatures_(problem.ComputeClassWeights()),
      tables_(problem.data) {
  const std::vector<double> weights = curvatures_;
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  const std::vector<double> prior = problem.ComputePriorScores();
  for (size_t c = problem.first_fitted(); c < problem.classes(); ++c) {
    double others = 0;
    for (size_t k = 0; k < weights.size(); ++k) others += k == c ? 0 : weights[k];
    curvatures_[c] = kFittedCurvature * weights[c] * others / total;
    x_.push_back(prior[c]);
    for (const PriorBasis& basis : bases) x_.resize(x_.size() + basis.size());
  }
  ExpandToTables(x_);
}

absl::Status SmoothFit::FitCoefficients(double penalty, double tolerance,
                                        const Progress& progress) {
  LbfgsOptions options{{}, tolerance, kMaxIterations};
  for (size_t c = problem_.first_fitted(); c < problem_.classes(); ++c) {
    options.curvatures.push_back(curvatures_[c]);
    for (const PriorBasis& basis : bases_) {
      for (const double variance : basis.variances()) {
        options.curvatures.push_back(penalty + curvatures_[c] * variance);
      }
    }
  }
  double remaining = 1;
  const auto objective = [&](std::span<const double> x,
                             std::span<double> gradient) -> absl::StatusOr<double> {
    RETURN_IF_ERROR(progress.ReportFraction(1 - remaining));
    remaining *= 0.95;
    return EvaluateObjective(x, penalty, gradient);
  };
  RETURN_IF_ERROR(MinimizeByLbfgs(objective, options, x_));

  // The quadratic penalty leaves small violations, which MakeMonotone removes.
  ExpandToTables(x_);
  for (size_t c = problem_.first_fitted(); c < problem_.classes(); ++c) {
    for (size_t f = 0; f < bases_.size(); ++f) {
      const Direction direction = problem_.constraints.GetDirection(f, c);
      if (direction == 0) continue;
      MakeMonotone({tables_.main_effects[f][c], problem_.data.features[f].ordered}, direction);
    }
  }
  return absl::OkStatus();
}

Columns<double> SmoothFit::ComputeScores(const BinnedSample& data) const {
  Columns<double> scores(problem_.classes(), data.sample.size());
  WriteScores(data, 0, scores.view());
  return scores;
}

void SmoothFit::ExpandToTables(std::span<const double> x) {
  const double* z = x.data();
  for (size_t c = problem_.first_fitted(); c < problem_.classes(); ++c) {
    tables_.intercept[c] = *z++;
    for (size_t f = 0; f < bases_.size(); z += bases_[f++].size()) {
      bases_[f].ExpandToTable(z, tables_.main_effects[f][c]);
    }
  }
}

void SmoothFit::WriteScores(const BinnedSample& data, size_t first,
                            ColumnsView<double> scores) const {
  for (size_t c = problem_.first_fitted(); c < problem_.classes(); ++c) {
    double* const out = scores[c];
    std::fill_n(out, scores.rows, tables_.intercept[c]);
    for (size_t f = 0; f < bases_.size(); ++f) {
      const double* const table = tables_.main_effects[f][c];
      const BinIndex* const bins = data.bins[f] + first;
#pragma GCC unroll 4
      for (size_t i = 0; i < scores.rows; ++i) out[i] += table[bins[i]];
    }
  }
}

// Returns the loss of the rows from `begin` to `end`, and adds its gradient to `gradient`.
double SmoothFit::AddLoss(size_t begin, size_t end, ScoreTables& gradient) const {
  Columns<double> block(problem_.classes(), kBlockRows);
  std::array<double, kBlockRows> log_totals;
  double loss = 0;
  for (size_t first = begin; first < end; first += kBlockRows) {
    ColumnsView<double> scores = block.view();
    scores.rows = std::min(kBlockRows, end - first);
    const int32_t* const labels = &problem_.labels()[first];
    const double* const weights = &problem_.weights[first];
    std::fill_n(scores[0], scores.rows, 0);
    WriteScores(problem_.data, first, scores);
    for (size_t i = 0; i < scores.rows; ++i) loss -= weights[i] * scores[labels[i]][i];
    ApplySoftmax(scores, log_totals.data());
    for (size_t i = 0; i < scores.rows; ++i) {
      loss += weights[i] * log_totals[i];
      scores[labels[i]][i] -= 1;
    }
    for (size_t c = problem_.first_fitted(); c < problem_.classes(); ++c) {
      double* const residuals = scores[c];
      std::transform(residuals, residuals + scores.rows, weights, residuals, std::multiplies());
      gradient.intercept[c] += std::accumulate(residuals, residuals + scores.rows, 0.0);
      for (size_t f = 0; f < bases_.size(); ++f) {
        double* const table = gradient.main_effects[f][c];
        const BinIndex* const bins = problem_.data.bins[f] + first;
#pragma GCC unroll 4
        for (size_t i = 0; i < scores.rows; ++i) table[bins[i]] += residuals[i];
      }
    }
  }
  return loss;
}

// Returns a quadratic penalty for each monotonicity violation, and adds its gradient to `gradient`.
// The other tables then compensate for effects that a constrained table cannot represent.
double SmoothFit::AddViolations(ScoreTables& gradient) const {
  double cost = 0;
  for (size_t c = problem_.first_fitted(); c < problem_.classes(); ++c) {
    const double stiffness = kStiffness * curvatures_[c];
    for (size_t f = 0; f < bases_.size(); ++f) {
      const Direction direction = problem_.constraints.GetDirection(f, c);
      const double* const table = tables_.main_effects[f][c];
      for (size_t bin = 1; direction != 0 && bin < problem_.data.features[f].ordered; ++bin) {
        const double step = table[bin] - table[bin - 1];
        if (step * direction >= 0) continue;
        cost += stiffness * step * step / 2;
        gradient.main_effects[f][c][bin] += stiffness * step;
        gradient.main_effects[f][c][bin - 1] -= stiffness * step;
      }
    }
  }
  return cost;
}

double SmoothFit::EvaluateObjective(std::span<const double> x, double penalty,
                                    std::span<double> gradient) {
  ExpandToTables(x);
  const size_t rows = problem_.rows();
  const size_t count = CountPartialSums(rows);
  std::vector<ScoreTables> partial_sums(count, ScoreTables(problem_.data));
  std::vector<double> losses(count);
  tbb::parallel_for(size_t{0}, count, [&](size_t chunk) {
    losses[chunk] = AddLoss(rows * chunk / count, rows * (chunk + 1) / count, partial_sums[chunk]);
  });
  ScoreTables& sum = partial_sums[0];
  for (size_t chunk = 1; chunk < count; ++chunk) AddTables(partial_sums[chunk], sum);
  double value = std::accumulate(losses.begin(), losses.end(), AddViolations(sum));

  size_t index = 0;
  for (size_t c = problem_.first_fitted(); c < problem_.classes(); ++c) {
    gradient[index++] = sum.intercept[c];
    for (size_t f = 0; f < bases_.size(); ++f) {
      bases_[f].ProjectGradient(sum.main_effects[f][c], &gradient[index]);
      for (const size_t end = index + bases_[f].size(); index < end; ++index) {
        value += penalty * x[index] * x[index] / 2;
        gradient[index] += penalty * x[index];
      }
    }
  }
  return value;
}

}  // namespace minrisk::scorecard
