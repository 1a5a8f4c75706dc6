#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/models/family.h"

namespace minrisk {

// The family name that selects a family by cross-validation.
inline constexpr absl::string_view kAutoFamily = "auto";

// Returns the family called `name`, or InvalidArgument that suggests the closest name.
absl::StatusOr<const Family*> FindFamily(absl::string_view name);

// The default family comes first.
std::vector<std::string> ListFamilyNames();

// Each is defined in a subdirectory of core/models.
Family MakeGmmFamily();
Family MakeKnnFamily();
Family MakeLdaFamily();
Family MakeLogisticFamily();
Family MakeNaiveBayesFamily();
Family MakeParzenFamily();
Family MakeQdaFamily();
Family MakeScorecardFamily();

// The first is the default.
inline std::vector<Family> ListFamilies() {
  return {MakeScorecardFamily(), MakeNaiveBayesFamily(), MakeLdaFamily(), MakeQdaFamily(),
          MakeGmmFamily(),       MakeParzenFamily(),     MakeKnnFamily(), MakeLogisticFamily()};
}

}  // namespace minrisk
