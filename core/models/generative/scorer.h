// Bayes' rule: the log-score of class c is log P(c) + log p(x | c).
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "core/models/family.h"
#include "core/models/scorer.h"

namespace minrisk {

absl::StatusOr<std::unique_ptr<const Scorer>> LoadGenerativeScorer(const v1::Generative& serialized,
                                                                   std::span<const double> priors,
                                                                   const FeatureLayout& layout);

using DensityFitter = std::function<absl::StatusOr<v1::Density>(
    const WeightedRows& rows, size_t label, const Progress& progress)>;

// Adds one density per class to `model`, by calling `fit` on that class's rows.
absl::Status FitGenerativeModel(const TrainingSet& sample, const DensityFitter& fit,
                                const Progress& progress, v1::Model& model);

}  // namespace minrisk
