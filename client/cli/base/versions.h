// Model version helpers shared across the CLI.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "minrisk/v1/registry.pb.h"

namespace minrisk::cli {

// Returns "name@number", such as "credit@3".
inline std::string FormatPinnedName(const std::string& name, int64_t number) {
  return absl::StrCat(name, "@", number);
}
inline std::string FormatPinnedName(const v1::Version& version) {
  return FormatPinnedName(version.model(), version.number());
}

// Returns false for an unlabeled model, which is a single density over all rows.
inline bool HasLabel(const v1::Model& metadata) { return metadata.classes_size() > 1; }

}  // namespace minrisk::cli
