#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <latch>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/access/token_manager.h"
#include "server/registry/model_transfer.h"
#include "server/store/locations.h"
#include "server/training/data_set_manager.h"

namespace minrisk::server {
namespace {

using ::testing::HasSubstr;

constexpr const char* kModel = R"({
  "format_version": 1, "classes": ["good", "bad"], "priors": [0.5, 0.5],
  "features": [{"name": "income", "number": {}}],
  "generative": {"densities": [
    {"mixture": {"components": [{"weight": 1, "mean": [0], "variances": [1]}]}},
    {"mixture": {"components": [{"weight": 1, "mean": [1], "variances": [1]}]}}]}})";

// A shared database that can be made unavailable. If `block_next_read` is set, the next read blocks
// until `read_released`.
class SlowDatabase final : public Database {
 public:
  explicit SlowDatabase(Database& delegate) : delegate_(delegate) {}

  bool is_shared() const override { return true; }
  absl::Status RunTransaction(AccessMode access, TransactionBody body) override {
    if (is_unavailable) return absl::UnavailableError("down");
    if (access == AccessMode::kRead && block_next_read.exchange(false)) {
      read_started.count_down();
      read_released.wait();
    }
    return delegate_.RunTransaction(access, body);
  }

  bool is_unavailable = false;
  std::atomic<bool> block_next_read = false;
  std::latch read_started{1};
  std::latch read_released{1};

 private:
  Database& delegate_;
};

class RegistryTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(directory_); }

  // Sends `chunk_count` chunks that each contain `json`.
  absl::Status ImportModelJson(const std::string& name, const std::string& json,
                               int chunk_count = 1) {
    const auto receive = [&](v1::ImportModelRequest& chunk) {
      chunk.set_model(name);
      chunk.set_json(json);
      return chunk_count-- > 0;
    };
    return ModelTransfer(*database_, models_, memory_).ImportModel(admin_, receive).status();
  }

  static std::unique_ptr<Database> CreateDatabase(const std::string& directory) {
    std::filesystem::create_directory(directory);
    return OpenRegistry("sqlite:" + directory + "/minrisk.db").value();
  }

  const std::string directory_ =
      testing::TempDir() + "minrisk-registry-" + std::to_string(getpid());
  const Caller admin_{.name = "ann", .role = v1::ROLE_ADMIN};
  std::unique_ptr<Database> database_ = CreateDatabase(directory_);
  ChangeFeed changes_{*database_};
  ModelCache cache_{*database_, changes_, /*max_idle_bytes=*/0};
  PolicyUsage policy_usage_{*database_};
  ModelRegistry models_{*database_, cache_, policy_usage_};
  MemoryBudget memory_{kMebibyte};
};

TEST_F(RegistryTest, SlowLoadBlocksNeitherServingNorOtherChanges) {
  ASSERT_TRUE(ImportModelJson("slow", kModel).ok() && ImportModelJson("slow", kModel).ok());
  SlowDatabase slow(*database_);
  ChangeFeed changes(*database_);
  ModelCache replica(slow, changes, /*max_idle_bytes=*/0);
  ASSERT_TRUE(changes.PollChanges().ok() && replica.StartCache().ok());
  v1::PromoteRequest promotion;
  promotion.set_model("slow");
  promotion.set_version(2);
  ASSERT_TRUE(models_.Promote(admin_, promotion).ok());
  slow.block_next_read = true;
  ASSERT_TRUE(changes.PollChanges().ok());
  slow.read_started.wait();

  EXPECT_TRUE(ImportModelJson("other", kModel).ok() && changes.PollChanges().ok());
  while (replica.snapshot()->FindModel("other") == nullptr) std::this_thread::yield();
  EXPECT_EQ(replica.snapshot()->ResolveReference("slow")->number, 1);

  slow.read_released.count_down();
  EXPECT_TRUE(replica.SyncModel("slow").ok());
  EXPECT_EQ(replica.snapshot()->ResolveReference("slow")->number, 2);
}

// A replica whose cached tokens expire as soon as the database is unreachable.
class ReplicaTokenTest : public RegistryTest {
 protected:
  void SetUp() override {
    std::ofstream(directory_ + "/admin.token") << kAdminSecret;
    ASSERT_TRUE(writer_.ReadAdminToken(directory_ + "/admin.token").ok());
    ASSERT_TRUE(replica_.ReadAdminToken(directory_ + "/admin.token").ok());
    v1::CreateTokenRequest request;
    request.set_name("backend");
    request.set_role(v1::ROLE_DECIDE);
    secret_ = writer_.CreateToken(admin_, request).value().secret();
  }

  absl::StatusCode GetAuthenticationCode(const std::string& secret) const {
    return replica_.AuthenticateCaller("Bearer " + secret).status().code();
  }

  static constexpr const char* kAdminSecret = "the-secret-of-the-admin";
  TokenManager writer_{*database_, changes_};
  SlowDatabase replica_database_{*database_};
  ChangeFeed replica_changes_{replica_database_};
  TokenManager replica_{replica_database_, replica_changes_, std::chrono::seconds(0)};
  std::string secret_;
};

TEST_F(ReplicaTokenTest, NewTokenIsUnavailableUntilTheReplicaSyncs) {
  EXPECT_EQ(GetAuthenticationCode(secret_), absl::StatusCode::kUnavailable);

  ASSERT_TRUE(replica_changes_.PollChanges().ok());

  EXPECT_EQ(GetAuthenticationCode(secret_), absl::StatusCode::kOk);
  EXPECT_EQ(GetAuthenticationCode(secret_ + "0"), absl::StatusCode::kUnauthenticated);
}

TEST_F(ReplicaTokenTest, OnlyTheFileTokenRemainsValidDuringALongOutage) {
  ASSERT_TRUE(replica_changes_.PollChanges().ok());
  replica_database_.is_unavailable = true;
  ASSERT_FALSE(replica_changes_.PollChanges().ok());

  EXPECT_EQ(GetAuthenticationCode(secret_), absl::StatusCode::kUnavailable);
  EXPECT_EQ(GetAuthenticationCode(kAdminSecret), absl::StatusCode::kOk);

  replica_database_.is_unavailable = false;
  ASSERT_TRUE(replica_changes_.PollChanges().ok());
  EXPECT_EQ(GetAuthenticationCode(secret_), absl::StatusCode::kOk);
}

TEST_F(RegistryTest, ImportStopsAtTheMemoryBudgetAndReleasesItsReservation) {
  const absl::Status status = ImportModelJson("credit", "0,0,0,0,", /*chunk_count=*/1'000'000);

  EXPECT_THAT(status.ToString(), HasSubstr("RESOURCE_EXHAUSTED: the call needs"));
  EXPECT_TRUE(memory_.ReserveBytes(kMebibyte).ok());
}

TEST_F(RegistryTest, RejectsATableThatExceedsTheMemoryLimit) {
  v1::Table chunk;
  chunk.add_columns()->mutable_numbers()->mutable_values()->Resize(1000, 1.0);
  chunk.mutable_columns(0)->set_name("income");
  FileWriter file(*database_);
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(WriteTableChunk(file, chunk).ok());
  ASSERT_TRUE(
      database_
          ->RunWriteTransaction([&](auto& transaction) { return file.FinishFile(transaction); })
          .ok());

  EXPECT_EQ(ReadDataSet(*database_, file.id(), 1024 * kMebibyte, 1, {})->row_count(), 100'000);
  EXPECT_THAT(ReadDataSet(*database_, file.id(), kMebibyte, 1, {}).status().ToString(),
              HasSubstr("RESOURCE_EXHAUSTED: the table needs more than the 1 MiB"));
}

}  // namespace
}  // namespace minrisk::server
