// The bodies of POST /v2/models/NAME/infer.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "server/open_inference/inputs.h"

namespace minrisk::server {

// Parses the JSON `text` and the `binary` tensors into `request`, which must be empty. Skips
// unknown keys. Returns InvalidArgument for malformed input; ReadInputs validates the tensors.
absl::Status ReadInferBody(absl::string_view text, absl::string_view binary,
                           oip::ModelInferRequest& request);

struct InferBody {
  std::string json;
  std::string binary;
  bool has_binary = false;  // May be true with an empty `binary`.
};

// Writes each raw output of `response` as JSON or binary, as `request` specifies.
InferBody WriteInferBody(const oip::ModelInferRequest& request,
                         const oip::ModelInferResponse& response);

}  // namespace minrisk::server
