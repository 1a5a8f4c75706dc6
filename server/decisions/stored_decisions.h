// Reads stored decisions as the API's messages.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "minrisk/v1/decision_log.pb.h"
#include "server/store/decision_records.h"

namespace minrisk::server {

// Returns nothing if the decision is unknown, expired or erased.
std::optional<v1::LoggedDecision> FindDecision(const DecisionRecords& records,
                                               const std::string& decision_id);

// Returns up to `max_count` decisions, or fewer once the messages total kTargetPageBytes. Advances
// `cursor` past them, or resets it if no more follow.
std::vector<v1::LoggedDecision> ReadDecisionPage(const DecisionRecords& records,
                                                 std::optional<LogCursor>& cursor,
                                                 int64_t max_count);

}  // namespace minrisk::server
