// The names of models, aliases and policies, and references such as "credit@3".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/errors.h"

namespace minrisk::server {

inline constexpr absl::string_view kLiveAlias = "live";
inline constexpr absl::string_view kChallengerAlias = "challenger";

// Returns InvalidArgument unless `name` is valid for a new resource of `kind`, such as "model".
absl::Status CheckName(absl::string_view kind, absl::string_view name);

// Like CheckName. `alias` must also start with a letter, to distinguish it from a version number.
absl::Status CheckAlias(absl::string_view alias);

// Returns NotFoundError for the resource `name` of `kind`, with the closest match in
// `existing_names` or else a list of them. Returns InvalidArgument if `name` is empty.
absl::Status UnknownNameError(absl::string_view kind, absl::string_view name,
                              std::vector<std::string> existing_names);

absl::Status UnknownVersionError(absl::string_view model, int64_t number);

template <typename Map>
std::vector<std::string> GetKeys(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

// A parsed "name" or "name@tag". Holds views into the parsed text.
struct VersionReference {
  static VersionReference ParseReference(absl::string_view text);

  // Returns the version number, given a model's `aliases`, or NotFoundError for an unknown alias.
  template <typename Aliases>
  absl::StatusOr<int64_t> ResolveVersion(const Aliases& aliases) const {
    if (number) return *number;
    if (const auto found = aliases.find(tag.value_or(kLiveAlias)); found != aliases.end()) {
      return found->second;
    }
    return PrependLocation("model " + QuoteText(name),
                           UnknownNameError("alias", tag.value_or(kLiveAlias), GetKeys(aliases)));
  }

  absl::string_view name;
  std::optional<absl::string_view> tag;
  std::optional<int64_t> number;  // Set if `tag` is an integer.
};

}  // namespace minrisk::server
