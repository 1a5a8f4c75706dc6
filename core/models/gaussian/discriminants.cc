#include "core/models/gaussian/discriminants.h"

#include <cmath>
#include <vector>

#include "Eigen/Cholesky"
#include "Eigen/Core"
#include "core/base/normal.h"

namespace minrisk {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// Above this feature count, the quadratic terms are too many to report.
constexpr int kMaxQuadraticFeatures = 30;

VectorXd ToVector(const google::protobuf::RepeatedField<double>& values) {
  return Eigen::Map<const VectorXd>(values.data(), values.size());
}

// original = center + scale * encoded. A feature with knots stays in its normal scores.
struct FeatureScaling {
  VectorXd centers;
  VectorXd scales;

  explicit FeatureScaling(const v1::Model& model) {
    google::protobuf::RepeatedField<double> all_centers;
    google::protobuf::RepeatedField<double> all_scales;
    for (const v1::Feature& feature : model.features()) {
      if (!feature.has_number()) continue;
      all_centers.Add(feature.number().center());
      all_scales.Add(feature.number().has_scale() ? feature.number().scale() : 1);
    }
    centers = ToVector(all_centers);
    scales = ToVector(all_scales);
  }
};

v1::Discriminant& AddDiscriminant(int c, double offset, const VectorXd& coefficients,
                                  v1::Model& model) {
  v1::Discriminant& discriminant = *model.mutable_training()->add_discriminants();
  discriminant.set_class_name(model.classes(c));
  discriminant.set_offset(offset);
  discriminant.mutable_coefficients()->Add(coefficients.begin(), coefficients.end());
  return discriminant;
}

}  // namespace

void AddGaussianDiscriminants(bool linear, v1::Model& model) {
  const FeatureScaling scaling(model);
  const Eigen::Index size = scaling.scales.size();
  if (size == 0 || (!linear && size > kMaxQuadraticFeatures)) return;
  Eigen::LLT<MatrixXd> cholesky;
  for (int c = 0; c < model.classes_size(); ++c) {
    const v1::Component& gaussian = model.generative().densities(c).mixture().components(0);
    const VectorXd variances = ToVector(gaussian.variances());
    if (variances.size() > 0) {
      if (!linear) cholesky.compute(MatrixXd(variances.asDiagonal()));
    } else if (c == 0 || !linear) {
      cholesky.compute(Eigen::Map<const MatrixXd>(gaussian.covariance().data(), size, size));
    }
    // The mean in original units, divided by the scales: the covariance stays in encoded units,
    // where it is well conditioned.
    const VectorXd mean = ToVector(gaussian.mean()) + scaling.centers.cwiseQuotient(scaling.scales);
    const VectorXd precision_mean =
        variances.size() > 0 ? VectorXd(mean.cwiseQuotient(variances)) : cholesky.solve(mean);
    double offset = std::log(model.priors(c)) - precision_mean.dot(mean) / 2;
    if (!linear) {
      offset -= (cholesky.matrixLLT().diagonal().array().log() + scaling.scales.array().log() +
                 kHalfLogTwoPi)
                    .sum();
    }
    v1::Discriminant& discriminant =
        AddDiscriminant(c, offset, precision_mean.cwiseQuotient(scaling.scales), model);
    if (linear) continue;
    const MatrixXd quadratic = cholesky.solve(MatrixXd::Identity(size, size) / -2)
                                   .cwiseQuotient(scaling.scales * scaling.scales.transpose());
    discriminant.mutable_quadratic()->Add(quadratic.data(), quadratic.data() + quadratic.size());
  }
}

void AddLinearDiscriminants(v1::Model& model) {
  const FeatureScaling scaling(model);
  if (scaling.scales.size() == 0) return;
  const VectorXd means =
      scaling.centers + ToVector(model.linear().means()).cwiseProduct(scaling.scales);
  for (int c = 0; c < model.classes_size(); ++c) {
    const v1::LinearScore& score = model.linear().classes(c);
    const VectorXd coefficients = ToVector(score.coefficients()).cwiseQuotient(scaling.scales);
    AddDiscriminant(c, score.intercept() - coefficients.dot(means), coefficients, model);
  }
}

}  // namespace minrisk
