#pragma once

#include <filesystem>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/store/database.h"
#include "server/store/file_lock.h"

namespace minrisk::server {

// Opens the registry in the file that `lock` holds, and creates or migrates its tables.
// FailedPrecondition if its schema is newer than this build's.
absl::StatusOr<std::unique_ptr<Database>> OpenSqlite(std::shared_ptr<FileLock> lock);

// Writes a consistent copy of the registry at `source`, which a server may be using, to the empty
// file that `destination` holds. Neither is migrated.
absl::Status WriteSqliteSnapshot(const std::filesystem::path& source, const FileLock& destination);

}  // namespace minrisk::server
