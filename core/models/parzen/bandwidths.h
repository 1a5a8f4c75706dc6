// Kernel widths that need no search, and the serialization of a fitted ParzenDensity density.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "core/models/gaussian/mixture_prior.h"
#include "core/schema/rows.h"
#include "minrisk/v1/density.pb.h"
#include "minrisk/v1/options.pb.h"

namespace minrisk {

// InvalidArgument, with the closest name, if a key of `settings.widths` is not a numeric feature.
absl::Status CheckNamedWidths(const v1::Settings& settings, const FeatureLayout& layout);

// The standard deviation, along one feature, of the kernel of width 1 that `settings` describe.
double ComputeKernelStddev(const v1::Settings& settings, const FeatureLayout& layout);

// Returns a ParzenDensity density, without its rows, whose widths follow `rule` on `rows`. They
// equal `width` if `rule` has no formula. Entries of `settings.widths` take precedence.
v1::Parzen MakeKernel(const WeightedRows& rows, const FeatureLayout& layout,
                      const MixturePrior& prior, const v1::Settings& settings, v1::WidthRule rule,
                      double width);

// Returns the rows that a ParzenDensity density stores. Unless `options.textbook` is set, a bounded
// kernel gets an extra row with all values missing. Its kernel is broad, so that a class has
// nonzero density outside the support of its other kernels.
WeightedRows MakeKernelCenters(const WeightedRows& rows, const FeatureLayout& layout,
                               const v1::TrainOptions& options);

}  // namespace minrisk
