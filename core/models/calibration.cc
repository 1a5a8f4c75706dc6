#include "core/models/calibration.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "Eigen/Cholesky"
#include "Eigen/Core"
#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/spans.h"
#include "core/kernels/elementwise.h"
#include "core/kernels/softmax.h"
#include "minrisk/v1/inference.pb.h"

namespace minrisk {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

// The precision of the Gaussian prior on each parameter.
constexpr double kPriorPrecision = 4;

// Clamps the evidence against a class, so that one outlier score cannot drive the slope to 0.
constexpr double kMaxEvidence = 1000;

constexpr int kMaxSteps = 60;
constexpr int kMaxHalvings = 40;

// The penalised log loss of softmax(log prior + slope * evidence + offsets), where the evidence is
// a log-score less its log prior. The parameters are the offsets, then the slope.
class CalibrationObjective {
 public:
  CalibrationObjective(const ScoredRows& scores, std::span<const double> priors)
      : rows_(scores),
        classes_(std::ssize(priors)),
        log_priors_(Eigen::Map<const VectorXd>(priors.data(), classes_).array().log()),
        evidence_(scores.size(), classes_) {
    for (Index i = 0; i < evidence_.rows(); ++i) {
      double max_evidence = -std::numeric_limits<double>::infinity();
      for (Index c = 0; c < classes_; ++c) {
        max_evidence =
            std::fmax(max_evidence, evidence_(i, c) = scores.values[c][i] - log_priors_[c]);
      }
      for (double& cell : evidence_.row(i)) cell = std::fmax(cell - max_evidence, -kMaxEvidence);
    }
  }

  const VectorXd& log_priors() const { return log_priors_; }

  // Returns the loss at `parameters`, and writes the posteriors to `posteriors`.
  double ComputeLoss(const VectorXd& parameters, Columns<double>& posteriors) const {
    const double slope = parameters[classes_];
    const VectorXd bias = log_priors_ + parameters.head(classes_);
    for (Index c = 0; c < classes_; ++c) {
      MapColumn(posteriors, c) = (slope * evidence_.col(c)).array() + bias[c];
    }
    Columns<double> log_totals(1, rows_.size());
    ApplySoftmax(posteriors.view(), log_totals[0]);
    double loss = kPriorPrecision / 2 * SubtractIdentity(parameters).squaredNorm();
    for (Index i = 0; i < evidence_.rows(); ++i) {
      const int32_t label = rows_.labels[i];
      loss += rows_.weights[i] * (log_totals[0][i] - slope * evidence_(i, label) - bias[label]);
    }
    return loss;
  }

  // Returns the Newton step at `parameters`, given the `posteriors` from ComputeLoss.
  VectorXd ComputeNewtonStep(const VectorXd& parameters, Columns<double>& posteriors,
                             bool fix_slope) const {
    VectorXd gradient = kPriorPrecision * SubtractIdentity(parameters);
    MatrixXd hessian = kPriorPrecision * MatrixXd::Identity(classes_ + 1, classes_ + 1);
    VectorXd posterior(classes_);
    for (Index i = 0; i < evidence_.rows(); ++i) {
      for (Index c = 0; c < classes_; ++c) posterior[c] = posteriors[c][i];
      const double weight = rows_.weights[i];
      const double expected = evidence_.row(i).dot(posterior);
      gradient[rows_.labels[i]] -= weight;
      gradient[classes_] += weight * (expected - evidence_(i, rows_.labels[i]));
      for (Index c = 0; c < classes_; ++c) {
        const double mass = weight * posterior[c];
        const double excess = evidence_(i, c) - expected;
        gradient[c] += mass;
        hessian(c, c) += mass;
        hessian.col(c).segment(c, classes_ - c) -= mass * posterior.tail(classes_ - c);
        hessian(classes_, c) += mass * excess;
        hessian(classes_, classes_) += mass * excess * excess;
      }
    }
    if (fix_slope) {
      gradient[classes_] = 0;
      hessian.row(classes_).head(classes_).setZero();
    }
    return -hessian.ldlt().solve(gradient);
  }

 private:
  static Eigen::Map<VectorXd> MapColumn(Columns<double>& columns, Index c) {
    return {columns[c], static_cast<Index>(columns.rows())};
  }

  VectorXd SubtractIdentity(VectorXd parameters) const {
    parameters[classes_] -= 1;
    return parameters;
  }

  const ScoredRows& rows_;
  Index classes_;
  VectorXd log_priors_;
  MatrixXd evidence_;
};

// Starts from the priors alone, where no posterior is saturated.
VectorXd MinimizeObjective(const CalibrationObjective& objective, size_t rows, bool fix_slope) {
  const Index classes = objective.log_priors().size();
  VectorXd parameters = VectorXd::Zero(classes + 1);
  Columns<double> posteriors(classes, rows);
  double loss = objective.ComputeLoss(parameters, posteriors);
  for (int steps = 0; steps < kMaxSteps; ++steps) {
    VectorXd step = objective.ComputeNewtonStep(parameters, posteriors, fix_slope);
    if (step.lpNorm<Eigen::Infinity>() < 1e-6) return parameters + step;
    double next = objective.ComputeLoss(parameters + step, posteriors);
    for (int halvings = 0; next > loss && halvings < kMaxHalvings; ++halvings) {
      next = objective.ComputeLoss(parameters + (step /= 2), posteriors);
    }
    if (std::isnan(next) || next > loss) break;
    parameters += step;
    loss = next;
  }
  return parameters;
}

}  // namespace

v1::Calibration FitCalibration(const ScoredRows& scores, std::span<const double> priors) {
  const CalibrationObjective objective(scores, priors);
  const Index classes = std::ssize(priors);
  VectorXd parameters = MinimizeObjective(objective, scores.size(), false);
  if (parameters[classes] < 0) parameters = MinimizeObjective(objective, scores.size(), true);
  v1::Calibration calibration;
  calibration.set_slope(parameters[classes]);
  for (Index c = 0; c < classes; ++c) {
    calibration.add_offsets(parameters[c] + (1 - calibration.slope()) * objective.log_priors()[c]);
  }
  return calibration;
}

absl::Status CheckCalibration(const v1::Calibration& calibration, size_t classes) {
  if (std::isnan(calibration.slope()) || calibration.slope() < 0 || calibration.slope() > 1e6) {
    return InvalidArgumentError("slope must be from 0 to 1e6.");
  }
  return CheckFinite("offsets", AsSpan(calibration.offsets()), classes);
}

void ApplyCalibration(const v1::Calibration& calibration, ColumnsView<double> scores) {
  const double slope = calibration.slope();
  for (size_t c = 0; c < scores.count; ++c) {
    const double offset = calibration.offsets(static_cast<int>(c));
    // With a slope of 0, a score of minus infinity must yield 0 rather than NaN.
    if (slope == 0) std::fill_n(scores[c], scores.rows, 0);
    RescaleValues({scores[c], scores.rows}, slope, offset);
  }
}

void NormalizeScores(ColumnsView<double> scores, std::span<const double> priors,
                     std::span<uint32_t> flags) {
  if (ConvertToProbabilities(scores)) return;
  for (size_t i = 0; i < scores.rows; ++i) {
    double total = 0;
    for (size_t c = 0; c < scores.count; ++c) total += scores[c][i];
    if (total > 0) continue;
    if (!flags.empty()) flags[i] |= v1::FLAG_ZERO_DENSITY;
    for (size_t c = 0; c < scores.count; ++c) scores[c][i] = priors[c];
  }
}

}  // namespace minrisk
