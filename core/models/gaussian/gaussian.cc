#include "core/models/gaussian/gaussian.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "Eigen/Cholesky"
#include "Eigen/Core"
#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/normal.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/kernels/elementwise.h"
#include "core/kernels/moments.h"

namespace minrisk {
namespace {

// A column is numerically collinear if the preceding columns leave less than this fraction of its
// variance unexplained.
constexpr double kMinUnexplainedFraction = 1e-12;

// Within these bounds on `variance`, the inverse and its factors are finite.
absl::Status CheckVariance(double variance) {
  if (variance >= 1e-220 && variance <= 1e220) return absl::OkStatus();
  return InvalidArgumentError("a variance is ", variance,
                              ". Rescale its feature to bring it within 1e-220 to ", "1e220.");
}

}  // namespace

absl::StatusOr<Gaussian> Gaussian::LoadFromProto(const v1::Component& serialized, size_t size) {
  RETURN_IF_ERROR(CheckFinite("mean", AsSpan(serialized.mean()), size));
  Gaussian gaussian;
  gaussian.mean_.assign(serialized.mean().begin(), serialized.mean().end());
  if (!serialized.covariance().empty()) {
    if (!serialized.variances().empty())
      return InvalidArgumentError("specify variances or covariance, not both.");
    RETURN_IF_ERROR(gaussian.LoadCovariance(AsSpan(serialized.covariance())));
    return gaussian;
  }
  const std::span<const double> variances = AsSpan(serialized.variances());
  RETURN_IF_ERROR(CheckPositive("variances", variances, size));
  for (size_t j = 0; j < size; ++j) {
    RETURN_IF_ERROR(CheckVariance(variances[j]));
    gaussian.parabolas_.push_back({.mean = gaussian.mean_[j],
                                   .factor = std::sqrt(0.5 / variances[j]),
                                   .offset = -kHalfLogTwoPi - std::log(variances[j]) / 2});
  }
  return gaussian;
}

absl::Status Gaussian::LoadCovariance(std::span<const double> covariance) {
  RETURN_IF_ERROR(CheckFinite("covariance", covariance, mean_.size() * mean_.size()));
  const auto size = static_cast<Eigen::Index>(mean_.size());
  const Eigen::Map<const Eigen::MatrixXd> matrix(covariance.data(), size, size);
  const Eigen::VectorXd deviations = matrix.diagonal().cwiseAbs().cwiseSqrt();
  if (((matrix - matrix.transpose()).array().abs() >
       1e-9 * (deviations * deviations.transpose()).array())
          .any()) {
    return InvalidArgumentError("covariance must be symmetric.");
  }
  const Eigen::LLT<Eigen::MatrixXd> cholesky(matrix);
  const Eigen::ArrayXd unexplained = cholesky.matrixLLT().diagonal().array().square();
  if (cholesky.info() != Eigen::Success ||
      !(unexplained > kMinUnexplainedFraction * matrix.diagonal().array()).all()) {
    return InvalidArgumentError("covariance is singular or not positive definite.");
  }
  for (Eigen::Index i = 0; i < size; ++i) {
    RETURN_IF_ERROR(CheckVariance(matrix(i, i)));
    for (Eigen::Index j = 0; j <= i; ++j) cholesky_factor_.push_back(cholesky.matrixLLT()(i, j));
  }
  Eigen::MatrixXd inverse = cholesky.matrixL().solve(Eigen::MatrixXd::Identity(size, size));
  precision_.resize(covariance.size());
  Eigen::Map<Eigen::MatrixXd>(precision_.data(), size, size).noalias() =
      inverse.transpose() * inverse;
  inverse /= std::numbers::sqrt2;
  whitener_ = LowerTriangle(inverse.data(), mean_.size());
  log_peak_ = -kHalfLogTwoPi * static_cast<double>(size) - unexplained.log().sum() / 2;
  return absl::OkStatus();
}

Columns<double> Gaussian::ImputeMissingValues(ColumnsView<const double> x,
                                              const MissingPatterns& missing,
                                              double* log_densities) const {
  Columns<double> filled(x.count, x.rows);
  std::vector<LinearForm> gradients;
  gradients.reserve(missing.columns().size());
  for (const uint32_t j : missing.columns())
    gradients.push_back({&precision_[j * x.count], filled[j]});
  AddLinearForms(x, mean_.data(), gradients);
  ImputeConditionalMeans(MakeImputationProblem(missing), mean_.data(), filled.view(),
                         log_densities);
  for (size_t j = 0; j < x.count; ++j) CopyNonMissing(x[j], x.rows, filled[j]);
  return filled;
}

void Gaussian::AddLogDensity(ColumnsView<const double> x, const MissingPatterns& missing,
                             double* out) const {
  if (!is_full()) {
    AddParabolas(x, parabolas_, out);
    return;
  }
  RescaleValues({out, x.rows}, 1, log_peak_);
  if (missing.empty()) {
    SubtractSquaredNorms(x, mean_.data(), whitener_, out);
  } else {
    SubtractSquaredNorms(ImputeMissingValues(x, missing, out).view(0, x.rows), mean_.data(),
                         whitener_, out);
  }
}

Columns<double> Gaussian::ComputeLogConditionals(ColumnsView<const double> x,
                                                 const MissingPatterns& missing) const {
  Columns<double> logs(x.count, x.rows);
  if (!is_full()) {
    for (size_t j = 0; j < x.count; ++j) {
      AddParabolas({x[j], x.stride, 1, x.rows}, {&parabolas_[j], 1}, logs[j]);
    }
    return logs;
  }
  // Given the others, x_j has a precision p, and lies g / p from its mean for g = P_j (x - m).
  Columns<double> precisions(x.count, x.rows);
  Columns<double> gradients(x.count, x.rows);
  std::vector<LinearForm> forms;
  for (size_t j = 0; j < x.count; ++j) {
    std::fill_n(precisions[j], x.rows, precision_[j * x.count + j]);
    forms.push_back({&precision_[j * x.count], gradients[j]});
  }
  MarginalizeDiagonals(MakeImputationProblem(missing), precisions.view());
  AddLinearForms(ImputeMissingValues(x, missing, nullptr).view(0, x.rows), mean_.data(), forms);
  for (size_t j = 0; j < x.count; ++j) {
    // Rounding must not leave a precision at 0 or below.
    const double min_precision =
        precision_[j * x.count + j] * std::numeric_limits<double>::epsilon();
    for (size_t i = 0; i < x.rows; ++i) {
      logs[j][i] = precisions[j][i] = std::max(precisions[j][i], min_precision);
    }
    ApplyLog({logs[j], x.rows});
    for (size_t i = 0; i < x.rows; ++i) {
      const double square = gradients[j][i] / precisions[j][i] * gradients[j][i];
      logs[j][i] = std::isnan(x[j][i]) ? 0 : (logs[j][i] - square) / 2 - kHalfLogTwoPi;
    }
  }
  return logs;
}

std::vector<double> Gaussian::DrawVector(Random& random) const {
  std::vector<double> x = mean_;
  std::vector<double> normals;
  for (size_t i = 0; i < x.size(); ++i) {
    normals.push_back(random.DrawNormal());
    x[i] += is_full() ? std::inner_product(normals.begin(), normals.end(),
                                           &cholesky_factor_[i * (i + 1) / 2], 0.0)
                      : normals[i] / (std::numbers::sqrt2 * parabolas_[i].factor);
  }
  return x;
}

double Gaussian::ComputeMeanLogDensity(std::span<const double> variances) const {
  double sum = log_peak_;
  for (size_t j = 0; j < mean_.size(); ++j) {
    if (is_full()) {
      sum -= variances[j] * precision_[j * mean_.size() + j] / 2;
    } else {
      sum += parabolas_[j].offset - variances[j] * parabolas_[j].factor * parabolas_[j].factor;
    }
  }
  return sum;
}

void Gaussian::AddExpectedScatter(ColumnsView<const double> x, const MissingPatterns& missing,
                                  const double* weights, double* sums, double* scatter) const {
  if (missing.empty()) {
    AddScatter(x, weights, mean_.data(), sums, scatter);
    return;
  }
  AddConditionalCovariances(MakeImputationProblem(missing), weights, scatter);
  AddScatter(ImputeMissingValues(x, missing, nullptr).view(0, x.rows), weights, mean_.data(), sums,
             scatter);
}

}  // namespace minrisk
