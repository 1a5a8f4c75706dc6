#include "server/base/resources.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <mutex>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "tbb/info.h"

namespace minrisk::server {
namespace {

using std::filesystem::path;

std::ifstream OpenCgroupFile(const path& file, CgroupLimits& limits) {
  std::ifstream stream(file);
  if (std::error_code error; !stream && std::filesystem::exists(file, error)) {
    limits.is_complete = false;
  }
  return stream;
}

void MergeCgroupLimits(CgroupLimits& limits, const path& cgroup_directory) {
  // Returns the number at `index` in file `name`, or infinity if it is absent, "max" or negative.
  const auto read_limit = [&](const char* name, int index = 0) {
    std::ifstream stream = OpenCgroupFile(cgroup_directory / name, limits);
    double number = 0;
    for (int i = 0; i <= index; ++i) stream >> number;
    return stream && number > 0 ? number : std::numeric_limits<double>::infinity();
  };
  // fmin ignores the NaN that results from infinity / infinity.
  limits.cores = std::fmin(limits.cores, read_limit("cpu.max") / read_limit("cpu.max", 1));
  limits.cores =
      std::fmin(limits.cores, read_limit("cpu.cfs_quota_us") / read_limit("cpu.cfs_period_us"));
  limits.memory_bytes = std::min(
      {limits.memory_bytes, read_limit("memory.max"), read_limit("memory.limit_in_bytes")});
}

// A failed read must not remove a limit, so it returns the previous result.
CgroupLimits ReadCurrentLimits() {
  static std::mutex mutex;
  static CgroupLimits current = CgroupLimits::ReadLimits();
  const CgroupLimits limits = CgroupLimits::ReadLimits();
  const std::scoped_lock lock(mutex);
  if (limits.is_complete) current = limits;
  return current;
}

}  // namespace

CgroupLimits CgroupLimits::ReadLimits(const path& root) {
  CgroupLimits limits;
  std::ifstream cgroup_file = OpenCgroupFile(root / "proc/self/cgroup", limits);
  for (std::string line; std::getline(cgroup_file, line);) {  // number:controllers:/group
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    path cgroup_directory = root / "sys/fs/cgroup" / fields.at(1);
    MergeCgroupLimits(limits, cgroup_directory);
    for (const path& child : path(fields.at(2)).relative_path())
      MergeCgroupLimits(limits, cgroup_directory /= child);
  }
  return limits;
}

int GetUsableCoreCount() {
  return static_cast<int>(
      std::min<double>(tbb::info::default_concurrency(), std::ceil(ReadCurrentLimits().cores)));
}

int64_t GetMemoryLimitBytes() {
  const auto machine_bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return static_cast<int64_t>(std::min(machine_bytes, ReadCurrentLimits().memory_bytes));
}

int64_t GetResidentBytes() {
  int64_t page_count = 0;
  std::ifstream("/proc/self/statm") >> page_count >> page_count;
  return page_count * sysconf(_SC_PAGESIZE);
}

}  // namespace minrisk::server
