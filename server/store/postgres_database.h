#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/store/database.h"

namespace minrisk::server {

// Opens the registry in the database at libpq's `url`, and creates or migrates its tables.
// Unavailable if PostgreSQL does not respond; FailedPrecondition if the schema is newer than this
// build's. No error contains the password.
absl::StatusOr<std::unique_ptr<Database>> OpenPostgres(const std::string& url);

}  // namespace minrisk::server
