// The CPU and memory limits of this process. They can change at run time, so each call reads the
// cgroup files again.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>

namespace minrisk::server {

// The minimum limits over a process's cgroups (v1 or v2) and their ancestors.
struct CgroupLimits {
  // `root` is the directory that contains proc/ and sys/.
  static CgroupLimits ReadLimits(const std::filesystem::path& root = "/");

  double cores = std::numeric_limits<double>::infinity();
  double memory_bytes = std::numeric_limits<double>::infinity();
  // False if a file exists but could not be opened, as when file descriptors are exhausted.
  bool is_complete = true;
};

// Returns the minimum of the available core count and the CPU limit, rounded up.
int GetUsableCoreCount();

// Returns the minimum of the physical memory and the cgroup memory limit.
int64_t GetMemoryLimitBytes();

int64_t GetResidentBytes();

}  // namespace minrisk::server
