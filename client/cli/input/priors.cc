#include "client/cli/input/priors.h"

#include "absl/strings/numbers.h"
#include "core/base/errors.h"

namespace minrisk::cli {

absl::Status SetPriors(const PriorArguments& arguments, const v1::Model& model,
                       google::protobuf::Map<std::string, double>& priors) {
  if (arguments.equal) {
    for (const std::string& name : model.classes()) priors[name] = 1.0 / model.classes_size();
  }
  for (const std::string& prior : arguments.assignments) {
    const size_t equals = prior.rfind('=');
    double probability = 0;
    if (equals == std::string::npos || !absl::SimpleAtod(prior.substr(equals + 1), &probability)) {
      return InvalidArgumentError("--prior ", prior,
                                  ": write it as CLASS=PROBABILITY, such as bad=0.05.");
    }
    priors[prior.substr(0, equals)] = probability;
  }
  return absl::OkStatus();
}

}  // namespace minrisk::cli
