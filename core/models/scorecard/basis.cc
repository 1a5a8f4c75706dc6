#include "core/models/scorecard/basis.h"

#include <Eigen/Dense>
#include <cmath>

namespace minrisk::scorecard {
namespace {

// Prior variances, relative to that of a numeric feature's random walk over its whole range.
constexpr double kSlopeVariance = 4;
constexpr double kSpecialValueVariance = 0.1;
constexpr double kMissingVariance = 1;
constexpr double kLevelVariance = 0.25;

using Vector = Eigen::Map<Eigen::VectorXd>;
using ConstVector = Eigen::Map<const Eigen::VectorXd>;
using ConstMatrix = Eigen::Map<const Eigen::MatrixXd>;

Eigen::MatrixXd ComputeNumericCovariance(const FeatureBins& bins) {
  const auto size = std::ssize(bins.fractions);
  const auto ordered = static_cast<Eigen::Index>(bins.ordered);
  const ConstVector fractions(bins.fractions.data(), size);
  const Eigen::VectorXd position = Eigen::VectorXd::LinSpaced(ordered, 0, 1);
  Eigen::MatrixXd covariance = Eigen::MatrixXd::Zero(size, size);
  for (Eigen::Index i = 0; i < ordered; ++i) {
    covariance.col(i).head(ordered) =
        position.cwiseMin(position[i]) + kSlopeVariance * position[i] * position;
  }
  for (const size_t special_bin : bins.special_bins) {
    covariance.diagonal()[static_cast<Eigen::Index>(special_bin)] += kSpecialValueVariance;
  }
  // Centres the first `count` bins on their mean.
  const auto center = [&](Eigen::Index count) {
    const double total = fractions.head(count).sum();
    if (total == 0) return;
    auto block = covariance.topLeftCorner(count, count);
    block.colwise() -= (block * fractions.head(count) / total).eval();
    block.rowwise() -= (fractions.head(count).transpose() * block / total).eval();
  };
  center(ordered);
  if (size > ordered) covariance(ordered, ordered) = kMissingVariance;
  center(size);
  return covariance;
}

}  // namespace

PriorBasis::PriorBasis(const FeatureBins& bins)
    : fractions_(bins.fractions), variances_(bins.size()) {
  const auto size = std::ssize(fractions_);
  const ConstVector fractions(fractions_.data(), size);
  if (bins.ordered == 0) {
    Vector(variances_.data(), size) = kLevelVariance * fractions;
    return;
  }
  Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(ComputeNumericCovariance(bins));
  const Eigen::MatrixXd root =
      solver.eigenvectors() * solver.eigenvalues().cwiseMax(0).cwiseSqrt().asDiagonal();
  solver.compute(root.transpose() * fractions.asDiagonal() * root);
  Vector(variances_.data(), size) = solver.eigenvalues().cwiseMax(0);
  const Eigen::MatrixXd loadings = root * solver.eigenvectors();
  loadings_.assign(loadings.data(), loadings.data() + loadings.size());
}

void PriorBasis::ExpandToTable(const double* z, double* table) const {
  const auto size = std::ssize(fractions_);
  const ConstVector in(z, size);
  Vector out(table, size);
  if (loadings_.empty()) {
    out = std::sqrt(kLevelVariance) * (in.array() - in.dot(ConstVector(fractions_.data(), size)));
  } else {
    out.noalias() = ConstMatrix(loadings_.data(), size, size) * in;
  }
}

void PriorBasis::ProjectGradient(const double* table, double* z) const {
  const auto size = std::ssize(fractions_);
  const ConstVector in(table, size);
  Vector out(z, size);
  if (loadings_.empty()) {
    out = std::sqrt(kLevelVariance) * (in - in.sum() * ConstVector(fractions_.data(), size));
  } else {
    out.noalias() = ConstMatrix(loadings_.data(), size, size).transpose() * in;
  }
}

}  // namespace minrisk::scorecard
