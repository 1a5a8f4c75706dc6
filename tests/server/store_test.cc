#include <cstdlib>
#include <filesystem>
#include <future>
#include <limits>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/store/change_feed.h"
#include "server/store/files.h"
#include "server/store/locations.h"
#include "server/store/schema.h"
#include "server/training/job_states.h"

namespace minrisk::server {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;

// An empty registry on the database backend named by the test parameter.
class StoreTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(directory_.data()), nullptr);
    ASSERT_TRUE(IsSqlite() || ControlPostgres("start"));
    database_ = OpenDatabase().value();
  }

  void TearDown() override {
    database_.reset();
    EXPECT_TRUE(IsSqlite() || ControlPostgres("stop"));
    std::filesystem::remove_all(directory_);
  }

  static bool IsSqlite() { return GetParam() == "sqlite"; }

  bool ControlPostgres(absl::string_view action) const {
    const std::string command =
        absl::StrCat("'" POSTGRES_SCRIPT "' ", action, " '", directory_, "'");
    // NOLINTNEXTLINE(bugprone-command-processor,concurrency-mt-unsafe)
    return std::system(command.c_str()) == 0;
  }

  absl::StatusOr<std::unique_ptr<Database>> OpenDatabase() const {
    return OpenRegistry(IsSqlite() ? "sqlite:" + directory_ + "/minrisk.db"
                                   : "postgresql://minrisk@/postgres?host=" + directory_);
  }

  absl::Status ExecuteSql(const std::string& sql,
                          std::initializer_list<Transaction::SqlParameter> parameters = {}) {
    return database_->RunWriteTransaction(
        [&](Transaction& transaction) { transaction.ExecuteStatement(sql, parameters); });
  }

  // Returns the first column of the result of `sql`.
  std::vector<std::string> SelectFirstColumn(const std::string& sql) {
    std::vector<std::string> cells;
    const absl::Status status = database_->RunReadTransaction([&](Transaction& transaction) {
      for (const ResultRow& row : transaction.ExecuteStatement(sql, {}))
        cells.push_back(row.text(0));
    });
    EXPECT_EQ(status, absl::OkStatus());
    return cells;
  }

  // Runs `body` in a transaction that must commit.
  void CommitTransaction(absl::FunctionRef<void(Transaction&)> body) {
    EXPECT_EQ(database_->RunWriteTransaction(body), absl::OkStatus());
  }

  int64_t IncrementTestSequence() {
    return *database_->RunWriteTransaction(
        [](auto& transaction) { return IncrementSequence(transaction, "n"); });
  }

  std::string directory_ = testing::TempDir() + "minrisk-store-XXXXXX";
  std::unique_ptr<Database> database_;
};

using SqliteStoreTest = StoreTest;
using PostgresStoreTest = StoreTest;

TEST_P(StoreTest, RollsBackAFailedTransaction) {
  const absl::Status status = database_->RunWriteTransaction([](Transaction& transaction) {
    IncrementSequence(transaction, "n");
    return absl::AbortedError("");
  });

  EXPECT_TRUE(absl::IsAborted(status));
  EXPECT_FALSE(ExecuteSql("INSERT INTO sequences VALUES ('n', 5), ('n', 6)").ok());
  EXPECT_EQ(IncrementTestSequence(), 1);
}

TEST_P(StoreTest, CountsAffectedRowsPerExecutionInAnyParameterOrder) {
  const std::vector<std::vector<Transaction::SqlParameter>> parameter_lists = {
      {1, "a"}, {2, "a"}, {3, "b"}};

  CommitTransaction([&](Transaction& transaction) {
    const std::string sql = "INSERT INTO sequences VALUES ($2, $1) ON CONFLICT DO NOTHING";
    EXPECT_THAT(transaction.ExecuteBatch(sql, parameter_lists).affected_row_counts,
                ElementsAre(1, 0, 1));
    EXPECT_EQ(transaction.ExecuteUpdate("DELETE FROM sequences WHERE last IN (1, 3)", {}), 2);
  });
}

TEST_P(StoreTest, StoresArbitraryBytesAndSortsTextBytewise) {
  const std::vector<std::string> sorted = {"",  {"\0", 1}, {"\0z", 2}, "\1",    {'\1', '0', '0'},
                                           "B", "_",       "a",        "a\xff", "é"};
  ASSERT_TRUE(ExecuteSql("CREATE TABLE t (name TEXT PRIMARY KEY, bytes BLOB NOT NULL)").ok());
  for (const std::string& text : sorted) {
    ASSERT_TRUE(ExecuteSql("INSERT INTO t VALUES ($1, $2)", {text, Blob{text}}).ok());
  }

  EXPECT_THAT(SelectFirstColumn("SELECT name FROM t ORDER BY name"), ElementsAreArray(sorted));
  EXPECT_THAT(SelectFirstColumn("SELECT bytes FROM t ORDER BY name"), ElementsAreArray(sorted));
}

TEST_P(StoreTest, ExecutesABatchLargerThanTheSocketBuffer) {
  const std::string bytes(10'000, 'x');
  std::vector<std::vector<Transaction::SqlParameter>> parameters;
  parameters.reserve(2000);
  for (int64_t i = 0; i < 2000; ++i) {
    parameters.push_back({std::numeric_limits<int64_t>::min() + i, Blob{bytes}});
  }
  std::vector<ResultRow> rows;

  const absl::Status status = database_->RunAppendTransaction([&](Transaction& transaction) {
    rows = transaction
               .ExecuteBatch("INSERT INTO audit_events VALUES ($1, $2) RETURNING id, record",
                             parameters)
               .rows;
    return absl::OkStatus();
  });

  ASSERT_EQ(status, absl::OkStatus());
  ASSERT_EQ(rows.size(), 2000);
  EXPECT_EQ(rows.back().integer(0), std::numeric_limits<int64_t>::min() + 1999);
  EXPECT_EQ(rows.back().text(1), bytes);
}

TEST_P(StoreTest, ReadsNeitherBlockOnAWriterNorSeeUncommittedData) {
  const absl::Status status = database_->RunWriteTransaction([&](Transaction& transaction) {
    IncrementSequence(transaction, "n");
    EXPECT_THAT(
        std::async([&] { return SelectFirstColumn("SELECT COUNT(*) FROM sequences"); }).get(),
        ElementsAre("0"));
    return absl::OkStatus();
  });

  EXPECT_EQ(status, absl::OkStatus());
}

TEST_P(StoreTest, ReadUsesOneSnapshotAndTheDatabaseClock) {
  const absl::Status status = database_->RunReadTransaction([&](Transaction& transaction) {
    EXPECT_EQ(transaction.QueryInteger("SELECT COUNT(*) FROM sequences", {}), 0);
    EXPECT_EQ(std::async([&] { return IncrementTestSequence(); }).get(), 1);
    EXPECT_EQ(transaction.QueryInteger("SELECT COUNT(*) FROM sequences", {}), 0);
    EXPECT_LT(absl::AbsDuration(transaction.GetCurrentTime() - absl::Now()), absl::Minutes(1));
    return absl::OkStatus();
  });

  EXPECT_EQ(status, absl::OkStatus());
}

TEST_P(StoreTest, RejectsANewerSchemaVersion) {
  ASSERT_TRUE(ExecuteSql("UPDATE minrisk_schema SET version = 7").ok());
  database_.reset();

  EXPECT_THAT(OpenDatabase().status().ToString(), HasSubstr("schema version 7"));
}

TEST_P(StoreTest, MultiChunkFileRoundTripsAndIsErasedUnlessRetained) {
  std::string bytes;
  for (int i = 0; bytes.size() < 3'500'000; ++i) absl::StrAppend(&bytes, i);
  std::string retained_id;
  {
    FileWriter finished(*database_);
    FileWriter abandoned(*database_);
    ASSERT_TRUE(finished.WriteBytes(bytes).ok() && abandoned.WriteBytes(bytes).ok());
    CommitTransaction([&](Transaction& transaction) {
      EXPECT_TRUE(finished.FinishFile(transaction).ok());
      FileRecords(transaction, retained_id = finished.id()).DisableExpiry();
    });
  }

  EXPECT_THAT(SelectFirstColumn("SELECT DISTINCT file FROM chunks"), ElementsAre(retained_id));
  FileReader reader(*database_, retained_id);
  EXPECT_EQ(*reader.ReadBytes(7), "0123456");
  EXPECT_TRUE(*reader.ReadBytes(bytes.size()) == bytes.substr(7));
}

TEST_P(StoreTest, OnlyTheLatestLeaseFinishesAJobAndItsDataIsRetainedUntilThen) {
  const FileWriter file(*database_);
  CommitTransaction([&](Transaction& transaction) {
    JobSpec spec;
    spec.data_set = file.id();
    ASSERT_TRUE(file.FinishFile(transaction).ok() && EnqueueJob(transaction, spec, "ann").ok());
    FileRecords(transaction, file.id()).MarkExpired();
  });
  EraseExpiredFiles(*database_);
  EXPECT_THAT(SelectFirstColumn("SELECT id FROM files"), ElementsAre(file.id()));

  CommitTransaction([](Transaction& transaction) {
    const StartedJob stalled = **StartNextJob(transaction);
    EXPECT_FALSE(StartNextJob(transaction)->has_value());
    JobRecords(transaction).ExpireAllLeases();
    const StartedJob successor = **StartNextJob(transaction);

    EXPECT_FALSE(JobRecords(transaction).RenewLease(stalled, kLeaseDuration, 0.5, ""));
    EXPECT_EQ(EndLeasedJob(transaction, stalled, JobResult(1)).status(), LeaseLostError());
    EXPECT_TRUE(RequeueJob(transaction, stalled).ok());
    EXPECT_EQ(JobRecords(transaction).FindSpec(stalled.job)->attempts, 1);
    EXPECT_EQ(EndLeasedJob(transaction, successor, JobResult(2))->version(), 2);
    EXPECT_EQ(EndLeasedJob(transaction, successor, JobResult(3)).status(), LeaseLostError());
  });

  EraseExpiredFiles(*database_);
  EXPECT_THAT(SelectFirstColumn("SELECT id FROM files"), ElementsAre());
}

TEST_P(StoreTest, FeedReportsEachChangeOnceAndAllKeysAfterARewind) {
  std::vector<std::string> reported;
  ChangeFeed feed(*database_);
  feed.AddSubscriber("kind",
                     [&](Transaction&, const std::string& name) { reported.push_back(name); });
  CommitTransaction([](Transaction& transaction) {
    for (const char* name : {"a", "b", "a"}) ChangeFeed::RecordChange(transaction, "kind", name);
  });

  ASSERT_TRUE(feed.PollChanges().ok() && feed.PollChanges().ok());
  EXPECT_THAT(std::exchange(reported, {}), ElementsAre("b", "a"));

  ASSERT_TRUE(ExecuteSql("DELETE FROM changes WHERE name = 'a'").ok() && feed.PollChanges().ok());
  EXPECT_THAT(reported, testing::IsSupersetOf({"a", "b"}));
}

TEST_P(StoreTest, EveryPollSeesPreviouslyCommittedChanges) {
  int notification_count = 0;
  ChangeFeed feed(*database_);
  feed.AddSubscriber("kind", [&](Transaction&, const std::string&) { ++notification_count; });
  ASSERT_TRUE(feed.PollChanges().ok());

  for (int i = 0; i < 30; ++i) {
    CommitTransaction(
        [](Transaction& transaction) { ChangeFeed::RecordChange(transaction, "kind", "a"); });
    feed.PollIfAvailable();
  }

  EXPECT_EQ(notification_count, 30);
}

TEST_P(SqliteStoreTest, RejectsWritesWhileFullAndThenRecovers) {
  const std::string large_insert = "INSERT INTO audit_events VALUES (1, zeroblob(1000000))";
  ASSERT_TRUE(ExecuteSql("PRAGMA max_page_count = 1").ok());
  EXPECT_TRUE(absl::IsResourceExhausted(ExecuteSql(large_insert)));

  ASSERT_TRUE(ExecuteSql("PRAGMA max_page_count = 100000").ok());
  EXPECT_TRUE(ExecuteSql(large_insert).ok());
}

TEST_P(PostgresStoreTest, SerializesWritersAcrossReplicas) {
  IncrementTestSequence();
  const auto count_to_50 = [&] {
    const std::unique_ptr<Database> replica = OpenDatabase().value();
    for (int i = 0; i < 50; ++i) {
      const absl::Status status = replica->RunWriteTransaction([](Transaction& transaction) {
        const int64_t last = *transaction.QueryInteger("SELECT last FROM sequences", {});
        transaction.ExecuteStatement("UPDATE sequences SET last = $1", {last + 1});
        return absl::OkStatus();
      });
      EXPECT_EQ(status, absl::OkStatus());
    }
  };

  {
    const std::jthread first(count_to_50);
    const std::jthread second(count_to_50);
  }

  EXPECT_EQ(IncrementTestSequence(), 102);
}

TEST_P(PostgresStoreTest, ReportsAnUnknownCommitOutcomeAndReconnects) {
  const absl::Status status = database_->RunWriteTransaction([&](Transaction& transaction) {
    IncrementSequence(transaction, "n");
    EXPECT_TRUE(ControlPostgres("stop"));
    return absl::OkStatus();
  });
  EXPECT_TRUE(absl::IsUnavailable(status));
  EXPECT_THAT(status.ToString(), HasSubstr("may or may not"));
  EXPECT_TRUE(absl::IsUnavailable(ExecuteSql("SELECT 1")));

  ASSERT_TRUE(ControlPostgres("start"));
  EXPECT_EQ(IncrementTestSequence(), 1);
  ASSERT_TRUE(ControlPostgres("stop") && ControlPostgres("start"));
  EXPECT_EQ(IncrementTestSequence(), 2);
}

TEST_P(PostgresStoreTest, EnforcesSynchronousCommitRegardlessOfTheDefault) {
  for (const auto& [role_default, expected] :
       {std::pair("off", "on"), {"remote_apply", "remote_apply"}}) {
    ASSERT_TRUE(
        ExecuteSql(absl::StrCat("ALTER ROLE minrisk SET synchronous_commit = ", role_default))
            .ok());
    database_ = OpenDatabase().value();

    EXPECT_THAT(SelectFirstColumn("SELECT current_setting('synchronous_commit')"),
                ElementsAre(expected));
  }
}

std::string GetStoreName(const testing::TestParamInfo<std::string>& store) { return store.param; }

INSTANTIATE_TEST_SUITE_P(, StoreTest, testing::Values("sqlite", "postgres"), GetStoreName);
INSTANTIATE_TEST_SUITE_P(, SqliteStoreTest, testing::Values("sqlite"), GetStoreName);
INSTANTIATE_TEST_SUITE_P(, PostgresStoreTest, testing::Values("postgres"), GetStoreName);

}  // namespace
}  // namespace minrisk::server
