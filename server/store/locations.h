// Registries by their location: sqlite:PATH or postgresql://...
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "server/store/database.h"

namespace minrisk::server {

// Returns the PATH of sqlite:PATH, or nullopt for any other `location`.
std::optional<std::string> ParseSqlitePath(const std::string& location);

// Opens a registry, and creates or migrates it. FailedPrecondition if another server has its SQLite
// file open.
absl::StatusOr<std::unique_ptr<Database>> OpenRegistry(const std::string& location);

// Atomically copies every table of the SQLite registry `from`, which no server may have open, to
// the empty PostgreSQL registry `to`. Returns the row count. Buffers a few MiB at a time.
absl::StatusOr<int64_t> CopyRegistry(const std::string& from, const std::string& to);

}  // namespace minrisk::server
