// Converts a request's tensors to a table.
#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "inference/open_inference.pb.h"
#include "minrisk/v1/table.pb.h"

namespace minrisk::server {

namespace oip = ::inference;

// Limits on the total over all inputs of a request.
inline constexpr int kMaxTensorCells = 8'000'000;
inline constexpr int kMaxTensorColumns = 20'000;

bool IsNumericType(absl::string_view datatype);

// Whether an input is a matrix: it has several columns, or is the only input and has rank 2.
bool HasMatrix(const oip::ModelInferRequest& request);

// Adds each input to `table` as a column of the same name, and a matrix as `matrix_columns`. NaN
// and "" are missing values. Returns InvalidArgument for an input whose datatype, shape and size
// are inconsistent, or ResourceExhausted, before allocating, for too many cells.
absl::Status ReadInputs(const oip::ModelInferRequest& request,
                        std::span<const std::string> matrix_columns, v1::Table& table);

}  // namespace minrisk::server
