// Command-line overrides of a model's priors.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk::cli {

struct PriorArguments {
  std::vector<std::string> assignments;  // CLASS=P
  bool equal = false;
};

// Fills a request's `priors`. The server validates them against the model.
absl::Status SetPriors(const PriorArguments& arguments, const v1::Model& model,
                       google::protobuf::Map<std::string, double>& priors);

}  // namespace minrisk::cli
