#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/frame/frame.h"
#include "minrisk/v1/training.pb.h"
#include "server/store/database.h"

namespace minrisk::server {

// The logged decisions that have outcomes, as rows to evaluate on.
struct KnownOutcomes {
  Frame table;
  // The outcome counts per action, and the resulting bias.
  std::vector<std::string> warnings;
  std::set<int64_t> versions;  // The versions that made the decisions.
};

// Reads a period of a model's log, a page at a time. The table has the outcomes as the column
// `label`, and those of `fields` that any request sent. FailedPrecondition if it would be empty.
absl::StatusOr<KnownOutcomes> ReadKnownOutcomes(Database& database, const std::string& model,
                                                const v1::LoggedRows& period,
                                                const std::string& label,
                                                const std::set<std::string>& fields,
                                                const Progress& progress);

}  // namespace minrisk::server
