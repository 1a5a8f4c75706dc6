#pragma once

#include <filesystem>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace minrisk::server {

// An exclusive flock(2) on a file. It stops a second server from opening a registry and serving a
// stale snapshot. SQLite's own locks are independent of it, so a backup can still read the file.
class FileLock {
 public:
  // Creates the file, with mode 0600, if it is absent. FailedPrecondition if it is locked.
  static absl::StatusOr<std::shared_ptr<FileLock>> AcquireLock(const std::filesystem::path& path);

  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  // Absolute, so that SQLite never interprets it as ":memory:" or a URI.
  const std::filesystem::path& path() const { return path_; }

  // Renames the file to `destination`, and syncs the file and its directory.
  absl::Status RenameDurably(const std::filesystem::path& destination) const;

 private:
  explicit FileLock(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace minrisk::server
