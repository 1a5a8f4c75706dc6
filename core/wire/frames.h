// Adapters from the API's rows and tables to frames. Each frame borrows its message.
#pragma once

#include "absl/status/statusor.h"
#include "core/frame/frame.h"
#include "google/protobuf/struct.pb.h"
#include "minrisk/v1/table.pb.h"

namespace minrisk {

// The number of rows in `table`. InvalidArgument names a column that is repeated, has no cells or
// another length, or has a code outside its dictionary.
absl::StatusOr<size_t> CountRows(const v1::Table& table);

// InvalidArgument as for CountRows.
absl::StatusOr<Frame> MakeFrame(const v1::Table& table);

// A frame of one row. A boolean becomes the text "true" or "false", and null a missing number.
Frame MakeFrame(const google::protobuf::Struct& row);

// The frame of an inference request's `row` or `rows`.
template <typename Request>
absl::StatusOr<Frame> MakeRequestFrame(const Request& request) {
  if constexpr (requires { request.rows(); }) {
    return MakeFrame(request.rows());
  } else {
    return MakeFrame(request.row());
  }
}

}  // namespace minrisk
