#include "server/training/job_memory.h"

#include <malloc.h>

#include <cstdint>

#include "server/base/limits.h"
#include "server/base/resources.h"

namespace minrisk::server {

absl::Status CheckJobMemory(size_t bytes) {
  const int64_t limit_bytes = GetMemoryLimitBytes();
  // The last 5% is for what is allocated between two checks.
  const int64_t max_resident_bytes = limit_bytes - limit_bytes / 20 - static_cast<int64_t>(bytes);
  if (GetResidentBytes() <= max_resident_bytes) return absl::OkStatus();
  malloc_trim(0);  // Freed memory may still be resident.
  const int64_t resident_bytes = GetResidentBytes();
  if (resident_bytes <= max_resident_bytes) return absl::OkStatus();
  return ResourceExhaustedError(
      "the job needs more memory than the server's limit of ", limit_bytes / kMebibyte,
      " MiB allows: ", resident_bytes / kMebibyte, " MiB are in use",
      bytes == 0 ? "" : absl::StrCat(", and its next step needs ", bytes / kMebibyte, " MiB"),
      ". Use fewer classes, columns or rows, or increase the server's memory.");
}

absl::Status JobMemoryWatchdog::CheckPeriodically() {
  constexpr std::chrono::milliseconds kCheckInterval(50);
  const Clock::time_point now = Clock::now();
  Clock::time_point due_time = next_check_time_;
  if (now < due_time || !next_check_time_.compare_exchange_strong(due_time, now + kCheckInterval)) {
    return absl::OkStatus();
  }
  return CheckJobMemory(0);
}

}  // namespace minrisk::server
