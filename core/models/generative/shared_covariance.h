#pragma once

#include <memory>
#include <span>

#include "core/models/scorer.h"

namespace minrisk {

// Where each class is one Gaussian and all share a full covariance S, the quadratic term is common
// to the classes. With d = m_c - m_0, a row with no missing numeric value has the log-score
//
//   log P(c) + d' S^-1 (x - m_0) - d' S^-1 d / 2 + its categories' terms.
//
// Returns that linear scorer for a valid `serialized`, or null if none is as accurate as the
// Gaussians.
std::unique_ptr<const Scorer> MakeEquivalentLinearScorer(const v1::Generative& serialized,
                                                         std::span<const double> priors,
                                                         const FeatureLayout& layout);

}  // namespace minrisk
