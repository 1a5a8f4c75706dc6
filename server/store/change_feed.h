#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "server/store/database.h"

namespace minrisk::server {

// Synchronizes a replica's in-memory state with the registry. Thread-safe.
//
// A writer assigns each change a sequence number in its transaction, and every replica polls for
// the numbers that it has not applied. So a disconnected replica misses no change.
class ChangeFeed {
 public:
  // Reloads and publishes the entry `name`, which may have been deleted. Never called concurrently,
  // and blocks all later changes. If it throws, the next PollChanges calls it again.
  using Subscriber = std::function<void(Transaction&, const std::string& name)>;

  using Clock = std::chrono::steady_clock;

  // The interval between the server's calls to PollChanges.
  static constexpr std::chrono::milliseconds kPollInterval{100};

  explicit ChangeFeed(Database& database) : database_(database) {}

  // Call before the first PollChanges, which reports every recorded entry of `kind`.
  void AddSubscriber(const std::string& kind, Subscriber subscriber);

  // After it returns, no subscriber is called again, so they may be destroyed.
  void RemoveSubscribers();

  // Records a change to the entry `name`, visible to all replicas if `transaction` commits. Returns
  // the change number.
  static int64_t RecordChange(Transaction& transaction, absl::string_view kind,
                              absl::string_view name);

  // Blocks until the subscribers have applied every change committed before the call. A writer
  // calls it after its commit. Concurrent callers share one poll, so at most one query runs at a
  // time.
  absl::Status PollChanges();

  // Calls PollChanges unless storage is unavailable. Use it after a failed lookup of a name that
  // another replica may just have created.
  void PollIfAvailable();

  // Whether the latest poll succeeded.
  bool is_available() const { return is_available_; }

  // The number of the latest change that the subscribers have applied.
  int64_t last_applied_number() const { return last_applied_number_; }

  // The time since the last successful poll. Zero while storage is available.
  Clock::duration outage_duration() const {
    return is_available_ ? Clock::duration() : Clock::now() - last_success_time_.load();
  }

 private:
  void ApplyNewChanges(Transaction& transaction);

  Database& database_;
  std::atomic<bool> is_available_ = false;
  std::atomic<Clock::time_point> last_success_time_ = Clock::now();
  std::atomic<int64_t> last_applied_number_ = 0;
  std::atomic<int64_t> poll_count_ = 0;
  std::mutex mutex_;  // Guards the members below.
  std::map<std::string, Subscriber> subscribers_;
  absl::Status last_poll_status_;
  std::set<std::pair<std::string, std::string>> notified_keys_;  // (kind, name) pairs.
};

}  // namespace minrisk::server
