// The value of information: whether a data source's expected risk reduction exceeds its price.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/models/model.h"
#include "core/policy/action_selector.h"
#include "core/schema/rows.h"

namespace minrisk {

// A source of the policy that a request has not fetched.
struct UnfetchedSource {
  bool IsWorthBuying(double value) const { return value > source->price(); }

  const v1::Source* source = nullptr;
  std::vector<size_t> features;  // Indices in the model.
};

// InvalidArgument names a source that the policy lacks, or a feature that the model lacks.
absl::StatusOr<std::vector<UnfetchedSource>> FindUnfetchedSources(
    const Model& model, const Policy& policy, std::span<const std::string> names);

// The value of `source` for each of `rows`, a block that starts at the frame's row `first_row`:
//
//   min_a mean_z risk(a | x, z) - mean_z min_a risk(a | x, z)
//
// over completions z of its features, drawn from the model's population given the row x. Both
// terms use the same draws, so the value is never negative.
std::vector<double> ComputeValueOfInformation(const UnfetchedSource& source, const Model& model,
                                              std::span<const double> priors,
                                              const ActionSelector& selector,
                                              const EncodedRows& rows, size_t first_row);

}  // namespace minrisk
