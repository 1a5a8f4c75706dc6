// A model's log-scores as human-readable polynomials.
#pragma once

#include "minrisk/v1/model.pb.h"

namespace minrisk {

// Adds to the training summary one v1::Discriminant per class of `model`, whose densities are
// single Gaussians. With `linear`, the terms that a shared covariance makes common are omitted.
void AddGaussianDiscriminants(bool linear, v1::Model& model);

// The same for a model with v1::Linear parameters.
void AddLinearDiscriminants(v1::Model& model);

}  // namespace minrisk
