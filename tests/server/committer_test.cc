#include "server/decisions/group_committer.h"

#include <atomic>
#include <functional>
#include <future>
#include <latch>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "server/base/limits.h"

namespace minrisk::server {
namespace {

// A database whose first transaction blocks until `released`. Every transaction then fails.
class BlockingDatabase final : public Database {
 public:
  bool is_shared() const override { return false; }
  absl::Status RunTransaction(AccessMode /*access*/, TransactionBody /*body*/) override {
    if (transaction_count++ == 0) entered.count_down();
    released.wait();
    return absl::UnavailableError("down");
  }

  std::atomic<int> transaction_count = 0;
  std::latch entered{1};
  std::latch released{1};
};

// Queues entries behind a blocked one, and counts the rejected and finished entries.
class BlockedCommitter {
 public:
  BlockedCommitter() {
    SubmitEntry(0);
    database.entered.wait();
  }

  void SubmitEntry(size_t bytes) {
    LogEntry entry;
    entry.rows.emplace_back().request.resize(bytes);
    entry.check_caller = &check_cancellation_;
    entry.on_done = [this](const LogEntry& completed) {
      ++(absl::IsResourceExhausted(completed.result.status) ? rejected_count : finished_count);
    };
    committer_->SubmitEntry(std::move(entry));
  }

  void ShutDown() {
    database.released.count_down();
    committer_.reset();
  }

  BlockingDatabase database;
  std::atomic<bool> callers_cancelled = false;
  std::atomic<int> rejected_count = 0;
  std::atomic<int> finished_count = 0;

 private:
  std::function<absl::Status()> check_cancellation_ = [this] {
    return callers_cancelled ? absl::CancelledError() : absl::OkStatus();
  };
  std::optional<GroupCommitter> committer_{database};
};

TEST(GroupCommitter, RejectsEntriesWhenTheQueueIsFullAndCommitsTheRestInOneGroup) {
  BlockedCommitter blocked;
  for (int i = 0; i < kMaxPendingLogCalls + 3; ++i) blocked.SubmitEntry(100);
  EXPECT_EQ(blocked.rejected_count, 3);
  EXPECT_EQ(blocked.finished_count, 0);

  blocked.ShutDown();
  EXPECT_EQ(blocked.finished_count, 1 + kMaxPendingLogCalls);
  EXPECT_EQ(blocked.database.transaction_count, 2);
}

TEST(GroupCommitter, LimitsTheQueueSizeInBytes) {
  BlockedCommitter blocked;
  for (int i = 0; i < 3; ++i) blocked.SubmitEntry(kMaxLoggedCallBytes / 2);
  blocked.ShutDown();
  EXPECT_EQ(blocked.rejected_count, 1);
}

TEST(GroupCommitter, SkipsEntriesOfCancelledCallers) {
  BlockedCommitter blocked;
  blocked.SubmitEntry(100);
  blocked.callers_cancelled = true;
  blocked.ShutDown();
  EXPECT_EQ(blocked.finished_count, 2);
  EXPECT_EQ(blocked.database.transaction_count, 1);
}

TEST(GroupCommitter, ReleasesAFinishedEntryWithoutWaitingForAnother) {
  BlockingDatabase database;
  database.released.count_down();
  const std::function<absl::Status()> check_cancellation = absl::OkStatus;
  GroupCommitter committer(database);
  auto promise = std::make_shared<std::promise<void>>();
  const std::future<void> promise_destroyed =
      promise->get_future();  // Ready once the promise is destroyed.
  LogEntry entry;
  entry.check_caller = &check_cancellation;
  entry.on_done = [promise = std::move(promise)](const LogEntry&) {};

  committer.SubmitEntry(std::move(entry));

  EXPECT_EQ(promise_destroyed.wait_for(std::chrono::seconds(30)), std::future_status::ready);
}

}  // namespace
}  // namespace minrisk::server
