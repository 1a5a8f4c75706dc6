// Terminal output of model metadata.
#pragma once

#include <ostream>

#include "absl/status/status.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk::cli {

// Writes the model's column types and roles, its classes, and its training results and warnings.
absl::Status PrintModelSummary(const v1::Model& metadata, std::ostream& out);

}  // namespace minrisk::cli
