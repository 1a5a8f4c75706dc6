#include "server/base/resources.h"

#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "gtest/gtest.h"
#include "server/base/memory_budget.h"

namespace minrisk::server {
namespace {

CgroupLimits ReadLimitsFromFiles(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = std::filesystem::path(testing::TempDir()) /
                                     testing::UnitTest::GetInstance()->current_test_info()->name();
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  const CgroupLimits limits = CgroupLimits::ReadLimits(root);
  std::filesystem::remove_all(root);
  return limits;
}

TEST(CgroupLimits, UsesTheMinimumLimitAmongAncestors) {
  const CgroupLimits limits =
      ReadLimitsFromFiles({{"proc/self/cgroup", "0::/pod/server"},
                           {"sys/fs/cgroup/pod/cpu.max", "150000 100000"},
                           {"sys/fs/cgroup/pod/memory.max", "2000"},
                           {"sys/fs/cgroup/pod/server/cpu.max", "max 100000"},
                           {"sys/fs/cgroup/pod/server/memory.max", "1000"}});

  EXPECT_EQ(limits.cores, 1.5);
  EXPECT_EQ(limits.memory_bytes, 1000);
}

TEST(CgroupLimits, ReadsCgroupV1ContainerLimitsFromTheRoot) {
  const CgroupLimits limits =
      ReadLimitsFromFiles({{"proc/self/cgroup", "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc"},
                           {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000"},
                           {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"},
                           {"sys/fs/cgroup/memory/memory.limit_in_bytes", "4096"}});

  EXPECT_EQ(limits.cores, 0.5);
  EXPECT_EQ(limits.memory_bytes, 4096);
}

TEST(CgroupLimits, TreatsMaxAndMinusOneAsUnlimited) {
  const CgroupLimits limits =
      ReadLimitsFromFiles({{"proc/self/cgroup", "1:cpu:/\n0::/"},
                           {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"},
                           {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"},
                           {"sys/fs/cgroup/cpu.max", "max 100000"},
                           {"sys/fs/cgroup/memory.max", "max"}});

  EXPECT_TRUE(std::isinf(limits.cores));
  EXPECT_TRUE(std::isinf(limits.memory_bytes));
}

TEST(MemoryBudget, ReleasesBytesWhenAReservationIsDestroyed) {
  MemoryBudget budget(100);
  {
    auto reservation = budget.ReserveBytes(40);
    ASSERT_TRUE(reservation.ok());
    EXPECT_TRUE(reservation->GrowToBytes(70).ok());
    EXPECT_TRUE(absl::IsResourceExhausted(budget.ReserveBytes(31).status()));
    EXPECT_TRUE(budget.ReserveBytes(30).ok());
  }
  EXPECT_TRUE(budget.ReserveBytes(100).ok());
  EXPECT_TRUE(absl::IsResourceExhausted(budget.ReserveBytes(101).status()));
}

}  // namespace
}  // namespace minrisk::server
