#include "server/store/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "server/base/errors.h"

namespace minrisk::server {

absl::StatusOr<std::shared_ptr<FileLock>> FileLock::AcquireLock(const std::filesystem::path& path) {
  std::shared_ptr<FileLock> lock(new FileLock(std::filesystem::absolute(path)));
  lock->descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (lock->descriptor_ >= 0 && flock(lock->descriptor_, LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno == EWOULDBLOCK) {
    return FailedPreconditionError(
        "another server is using it. Stop that one, or specify another path.");
  }
  return FailedPreconditionError("it cannot be opened: ", std::generic_category().message(errno),
                                 ".");
}

FileLock::~FileLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status FileLock::RenameDurably(const std::filesystem::path& destination) const {
  const int directory = open(destination.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const absl::Cleanup close_directory = [&] {
    if (directory >= 0) close(directory);
  };
  if (directory >= 0 && fsync(descriptor_) == 0 &&
      std::rename(path_.c_str(), destination.c_str()) == 0 && fsync(directory) == 0) {
    return absl::OkStatus();
  }
  return FailedPreconditionError("it cannot be written: ", std::generic_category().message(errno),
                                 ".");
}

}  // namespace minrisk::server
