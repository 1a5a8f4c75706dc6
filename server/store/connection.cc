#include "server/store/connection.h"

#include <atomic>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "server/observability/log.h"

namespace minrisk::server {
namespace {

using Clock = std::chrono::steady_clock;

// Logs at most once per kMinLogInterval, since an outage fails many transactions per second.
void LogRateLimited(const StorageFailure& failure) {
  constexpr std::chrono::seconds kMinLogInterval(10);
  static std::atomic<Clock::time_point> next_log_time;
  Clock::time_point earliest_log_time = next_log_time;
  if (Clock::now() >= earliest_log_time &&
      next_log_time.compare_exchange_strong(earliest_log_time, Clock::now() + kMinLogInterval)) {
    LogError("storage_failed", {{"error", failure.what()}});
  }
}

absl::string_view GetRemedy(absl::StatusCode code) {
  if (code == absl::StatusCode::kResourceExhausted) return " Free some space for it.";
  return code == absl::StatusCode::kDataLoss ? " Restore it from a backup." : "";
}

}  // namespace

absl::Status ConnectionPool::RunTransaction(AccessMode access, Database::TransactionBody body) {
  return UseConnection([&](DatabaseConnection& connection) -> absl::Status {
    connection.BeginTransaction(access);
    RETURN_IF_ERROR(body(connection));
    connection.CommitTransaction();
    return absl::OkStatus();
  });
}

absl::Status ConnectionPool::UseConnection(
    absl::FunctionRef<absl::Status(DatabaseConnection&)> body) {
  try {
    std::unique_ptr<DatabaseConnection> connection = AcquireSlot();
    const absl::Cleanup release_slot = [&] { ReleaseSlot(std::move(connection)); };
    if (connection != nullptr && !connection->ResetConnection()) connection = nullptr;
    if (connection == nullptr) connection = OpenConnection();
    return body(*connection);
  } catch (const StorageFailure& failure) {
    LogRateLimited(failure);
    return {failure.code, absl::StrCat("the registry's storage failed: ", failure.what(), ".",
                                       GetRemedy(failure.code))};
  }
}

std::unique_ptr<DatabaseConnection> ConnectionPool::AcquireSlot() {
  std::unique_lock lock(mutex_);
  const auto waiter = waiters_.emplace(waiters_.end());
  const bool admitted = waiter->wait_for(
      lock, kStorageTimeout, [&] { return waiter == waiters_.begin() && free_slot_count_ > 0; });
  waiters_.erase(waiter);
  if (!waiters_.empty()) waiters_.front().notify_one();
  if (!admitted) throw StorageFailure(absl::StatusCode::kUnavailable, "it is too slow or too busy");
  --free_slot_count_;
  if (idle_connections_.empty()) return nullptr;
  std::unique_ptr<DatabaseConnection> connection = std::move(idle_connections_.back());
  idle_connections_.pop_back();
  return connection;
}

std::unique_ptr<DatabaseConnection> ConnectionPool::OpenConnection() {
  const absl::Cleanup decrement_count = [&] { --pending_open_count_; };
  if (pending_open_count_++ > 0 && is_unresponsive_) {
    throw StorageFailure(absl::StatusCode::kUnavailable, "it does not respond");
  }
  const Clock::time_point slow_open_deadline = Clock::now() + std::chrono::seconds(1);
  bool opened = false;
  const absl::Cleanup record_result = [&] {
    is_unresponsive_ = !opened && Clock::now() > slow_open_deadline;
  };
  std::unique_ptr<DatabaseConnection> connection = factory_();
  opened = true;
  return connection;
}

void ConnectionPool::ReleaseSlot(std::unique_ptr<DatabaseConnection> connection) {
  const bool usable = connection != nullptr && connection->ResetConnection();
  const std::scoped_lock lock(mutex_);
  if (usable) {
    idle_connections_.push_back(std::move(connection));
  } else {
    idle_connections_.clear();  // They connect to the same failed server.
  }
  ++free_slot_count_;
  if (!waiters_.empty()) waiters_.front().notify_one();
}

}  // namespace minrisk::server
