#include <sched.h>

#include <latch>
#include <new>
#include <string>

#include "gtest/gtest.h"
#include "server/base/errors.h"
#include "server/base/low_priority.h"
#include "server/observability/counter_family.h"
#include "server/registry/served_models.h"
#include "tbb/parallel_for.h"
#include "tbb/task_arena.h"

namespace minrisk::server {
namespace {

// Expects every thread of the caller's arena, running concurrently, to have scheduling `policy`.
void ExpectArenaSchedulingPolicy(int policy) {
  const int thread_count = tbb::this_task_arena::max_concurrency();
  std::latch all_running(thread_count);
  const auto check = [&](int) {
    all_running.arrive_and_wait();
    EXPECT_EQ(sched_getscheduler(0), policy);
  };
  tbb::parallel_for(0, thread_count, check, tbb::simple_partitioner());
}

TEST(LowPriority, AppliesToAllRunningBackgroundThreadsOnly) {
  const int default_policy = sched_getscheduler(0);

  RunInBackground([&] {
    ExpectArenaSchedulingPolicy(default_policy);
    LowerBackgroundPriority();
    ExpectArenaSchedulingPolicy(SCHED_IDLE);
  });

  ExpectArenaSchedulingPolicy(default_policy);
  RunInBackground([&] { ExpectArenaSchedulingPolicy(default_policy); });
}

TEST(LowPriority, PropagatesOutOfMemoryToTheCaller) {
  const absl::Status status = CatchExceptions([] {
    RunInBackground([] { tbb::parallel_for(0, 100, [](int) { throw std::bad_alloc(); }); });
  });

  EXPECT_TRUE(absl::IsResourceExhausted(status));
}

TEST(CounterFamily, AggregatesSeriesBeyondTheLimit) {
  CounterFamily family("name", "help", {"label"});
  for (size_t i = 0; i < CounterFamily::kMaxSeries + 10; ++i)
    family.IncrementCounter({std::to_string(i)});
  family.IncrementCounter({"0"});

  const auto series = family.CollectSeries().metric;

  EXPECT_EQ(series.size(), CounterFamily::kMaxSeries + 1);
  EXPECT_EQ(series.front().counter.value, 2);
  EXPECT_EQ(series.back().label.front().value, "(other)");
  EXPECT_EQ(series.back().counter.value, 10);
}

TEST(ServedModels, KeepsAliasedVersionsAndEvictsLeastRecentlyUsed) {
  const auto make_version = [](int64_t megabytes) {
    auto version = std::make_shared<ServedModel::Version>();
    version->loaded =
        std::make_shared<const LoadedModel>(LoadedModel{.model = nullptr,
                                                        .zero_one = Policy::MakeZeroOne({}),
                                                        .record = {},
                                                        .mixture_sizes = {},
                                                        .memory_bytes = megabytes * 1'000'000});
    return version;
  };
  ServedModels models;
  const auto is_loaded = [&](int64_t number) {
    return models.FindModel("credit")->versions.contains(number);
  };
  models.PutModel("credit", {.aliases = {{"live", 1}},
                             .files = {{1, "a"}, {2, "b"}, {3, "c"}, {4, "d"}, {5, "e"}},
                             .versions = {{1, make_version(100)}}});
  models.AddIdleVersion("credit", 2, "b", make_version(1));
  models.AddIdleVersion("credit", 3, "c", make_version(1));
  ASSERT_TRUE(models.ResolveReference("credit@2").ok());
  models.AddIdleVersion("credit", 4, "d", make_version(1));
  models.AddIdleVersion("credit", 5, "e", make_version(100));

  models.EvictIdleVersions(2'500'000);

  EXPECT_TRUE(is_loaded(1) && is_loaded(2) && is_loaded(4));
  EXPECT_FALSE(is_loaded(3) || is_loaded(5));
  EXPECT_FALSE(models.AddIdleVersion("credit", 6, "deleted", make_version(1)));
}

}  // namespace
}  // namespace minrisk::server
