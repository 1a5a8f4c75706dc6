#include "server/store/backup.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <optional>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "core/base/errors.h"
#include "server/base/errors.h"
#include "server/store/file_lock.h"
#include "server/store/locations.h"
#include "server/store/sqlite_database.h"

namespace minrisk::server {
namespace {

namespace fs = std::filesystem;

constexpr std::array kSidecarSuffixes = {"-wal", "-shm", "-journal"};

fs::path ResolvePath(const std::string& path) { return fs::weakly_canonical(fs::absolute(path)); }

// SQLite would apply a stale write-ahead log to the next file that is created at `path`.
void RemoveSidecarFiles(const fs::path& path) {
  for (const char* suffix : kSidecarSuffixes) fs::remove(path.string() + suffix);
}

absl::Status CheckFileExists(const fs::path& path) {
  if (fs::is_regular_file(path)) return absl::OkStatus();
  return NotFoundError("there is no file ", path.string(), ". Check the path.");
}

absl::Status CheckCopyPaths(const fs::path& source, const fs::path& destination) {
  RETURN_IF_ERROR(CheckFileExists(source));
  if (fs::exists(destination) && !fs::is_regular_file(destination)) {
    return InvalidArgumentError(destination.string(),
                                " is not a regular file. Specify the path of one.");
  }
  bool overlaps = source == destination || source == destination.string() + ".partial";
  for (const char* suffix : kSidecarSuffixes) overlaps |= destination == source.string() + suffix;
  if (!overlaps) return absl::OkStatus();
  return InvalidArgumentError("writing ", destination.string(),
                              " would overwrite the source. Specify another path.");
}

// Copies the registry `source` to a temporary file, calls `prepare` with the locks of that file and
// of `destination`, and renames it to `destination`. On failure `destination` is unchanged.
absl::Status ReplaceWithSnapshot(
    const fs::path& source, const fs::path& destination,
    absl::FunctionRef<absl::Status(const std::shared_ptr<FileLock>& snapshot,
                                   const std::shared_ptr<FileLock>& replaced)>
        prepare) {
  RETURN_IF_ERROR(CheckCopyPaths(source, destination));
  const auto lock_file = [](const fs::path& path) -> absl::StatusOr<std::shared_ptr<FileLock>> {
    auto lock = FileLock::AcquireLock(path);
    RETURN_IF_ERROR(PrependLocation(path.string(), lock.status()));
    return lock;
  };
  std::shared_ptr<FileLock> replaced;  // Null if `destination` does not exist.
  if (fs::exists(destination)) {
    ASSIGN_OR_RETURN(replaced, lock_file(destination));
  }
  // The name is fixed, so that the next run removes the file left by a killed process.
  const fs::path temporary = destination.string() + ".partial";
  ASSIGN_OR_RETURN(const std::shared_ptr<FileLock> snapshot, lock_file(temporary));
  const absl::Cleanup remove_temporary = [&] {
    std::error_code ignored;
    fs::remove(temporary, ignored);
    for (const char* suffix : kSidecarSuffixes) fs::remove(temporary.string() + suffix, ignored);
  };
  fs::permissions(temporary, fs::perms::owner_read | fs::perms::owner_write);
  fs::resize_file(temporary, 0);
  RemoveSidecarFiles(temporary);
  RETURN_IF_ERROR(PrependLocation(source.string(), WriteSqliteSnapshot(source, *snapshot)));
  RETURN_IF_ERROR(prepare(snapshot, replaced));
  // Closing the last connection removes the write-ahead log, unless its checkpoint fails.
  if (fs::exists(temporary.string() + "-wal")) {
    return FailedPreconditionError(temporary.string(),
                                   " could not be written. Free some space for it.");
  }
  RemoveSidecarFiles(destination);
  return PrependLocation(destination.string(), snapshot->RenameDurably(destination));
}

// Copies `reference`'s owner to `path`, so that the service can open a registry restored by root.
void CopyOwner(const fs::path& reference, const fs::path& path) {
  struct stat status = {};
  if (geteuid() != 0 || stat(reference.c_str(), &status) != 0) return;
  if (chown(path.c_str(), status.st_uid, status.st_gid) != 0) {
    throw std::system_error(errno, std::generic_category(), "chown " + path.string());
  }
}

absl::StatusOr<ReconciliationSummary> ReconcileWithLocation(Database& restored,
                                                            const std::string& previous_location) {
  if (previous_location.empty()) return ReconcileRegistry(restored, nullptr);
  if (const std::optional<std::string> path = ParseSqlitePath(previous_location)) {
    RETURN_IF_ERROR(PrependLocation("--previous", CheckFileExists(*path)));
  }
  const auto previous = OpenRegistry(previous_location);
  RETURN_IF_ERROR(PrependLocation("--previous", previous.status()));
  return ReconcileRegistry(restored, previous->get());
}

absl::StatusOr<ReconciliationSummary> ReconcileWithReplacedFile(
    Database& restored, const std::shared_ptr<FileLock>& replaced) {
  if (replaced != nullptr && fs::file_size(replaced->path()) > 0) {
    const auto previous = OpenSqlite(replaced);
    absl::StatusOr<ReconciliationSummary> summary =
        previous.ok() ? ReconcileRegistry(restored, previous->get()) : previous.status();
    if (!absl::IsDataLoss(summary.status())) return summary;
  }
  return ReconcileRegistry(restored, nullptr);
}

absl::StatusOr<ReconciliationSummary> RestoreSqliteFile(const fs::path& backup,
                                                        const fs::path& registry,
                                                        const std::string& previous_location) {
  ReconciliationSummary summary;
  const auto reconcile = [&](const std::shared_ptr<FileLock>& snapshot,
                             const std::shared_ptr<FileLock>& replaced) -> absl::Status {
    CopyOwner(replaced != nullptr ? registry : registry.parent_path(), snapshot->path());
    const auto restored = OpenSqlite(snapshot);
    RETURN_IF_ERROR(PrependLocation(backup.string(), restored.status()));
    ASSIGN_OR_RETURN(summary, previous_location.empty()
                                  ? ReconcileWithReplacedFile(**restored, replaced)
                                  : ReconcileWithLocation(**restored, previous_location));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ReplaceWithSnapshot(backup, registry, reconcile));
  return summary;
}

}  // namespace

absl::Status BackUpRegistry(const std::string& location, const std::string& file) {
  const std::optional<std::string> path = ParseSqlitePath(location);
  if (!path)
    return InvalidArgumentError(
        "backup needs --registry sqlite:PATH. For PostgreSQL, use pg_dump.");
  if (file.empty()) return InvalidArgumentError("FILE is empty. Specify the path of the backup.");
  return ReplaceWithSnapshot(ResolvePath(*path), ResolvePath(file),
                             [](const auto&, const auto&) { return absl::OkStatus(); });
}

absl::StatusOr<ReconciliationSummary> RestoreRegistry(const std::string& location,
                                                      const std::string& file,
                                                      const std::string& previous_location) {
  if (const std::optional<std::string> path = ParseSqlitePath(location)) {
    if (file.empty())
      return InvalidArgumentError(
          "restore needs a FILE on SQLite. Specify the path of the backup.");
    return RestoreSqliteFile(ResolvePath(file), ResolvePath(*path),
                             previous_location == location ? "" : previous_location);
  }
  if (!file.empty()) {
    return InvalidArgumentError(
        "restore takes a FILE only with --registry sqlite:PATH. On PostgreSQL, run",
        " pg_restore, and then restore with no FILE.");
  }
  if (previous_location == location) {
    return InvalidArgumentError(
        "--previous equals --registry. Specify the registry that was in use before the",
        " restore, or omit --previous to revoke every token.");
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Database> restored, OpenRegistry(location));
  return ReconcileWithLocation(*restored, previous_location);
}

}  // namespace minrisk::server
