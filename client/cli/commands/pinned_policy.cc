#include "client/cli/commands/pinned_policy.h"

#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "client/cli/base/json.h"
#include "client/cli/base/versions.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"

namespace minrisk::cli {

absl::StatusOr<PinnedPolicy> PinnedPolicy::ResolveRevision(const Client& client,
                                                           const std::string& name,
                                                           const v1::Model& model) {
  const std::vector<std::string> classes(model.classes().begin(), model.classes().end());
  if (name == "zero_one") return PinnedPolicy{name, {}, Policy::MakeZeroOne(classes)};
  PinnedPolicy pinned;
  if (absl::EndsWithIgnoreCase(name, ".json") || absl::StrContains(name, '/')) {
    RETURN_IF_ERROR(ReadJson(name, pinned.definition));
  } else {
    ASSIGN_OR_RETURN(const v1::PolicyRevision stored, client.GetPolicy(name));
    pinned.reference = FormatPinnedName(stored.name(), stored.revision());
    pinned.definition = stored.policy();
  }
  absl::StatusOr<Policy> loaded = Policy::Load(pinned.definition);
  RETURN_IF_ERROR(PrependLocation(name, loaded.status()));
  pinned.policy = *std::move(loaded);
  if (HasLabel(model)) RETURN_IF_ERROR(pinned.policy.MatchClasses(classes).status());
  return pinned;
}

}  // namespace minrisk::cli
