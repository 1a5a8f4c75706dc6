#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/models/gaussian/em.h"

namespace minrisk {

// Fits one Gaussian, with its level tables, per class in `problem.known_classes`, in one pass over
// the rows for any class count. Only a full covariance with missing values needs EM. Returns
// InvalidArgument as RunEm does.
absl::StatusOr<std::vector<v1::Density>> FitClassGaussians(MixtureProblem problem,
                                                           const Progress& progress);

}  // namespace minrisk
