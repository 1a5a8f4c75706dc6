// The stored revisions of policies.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "minrisk/v1/registry.pb.h"
#include "server/store/database.h"

namespace minrisk::server {

// Returns the names in sorted order.
std::vector<std::string> ListPolicyNames(Transaction& transaction);

// Returns 0 if the policy does not exist. Every earlier revision is stored too.
int64_t GetLatestRevision(Transaction& transaction, const std::string& name);

// Returns nullopt if the record is missing or corrupt.
std::optional<v1::PolicyRevision> ReadRevision(Transaction& transaction, const std::string& name,
                                               int64_t revision);

void AddRevision(Transaction& transaction, const v1::PolicyRevision& revision);

}  // namespace minrisk::server
