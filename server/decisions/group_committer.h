#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "server/store/database.h"
#include "server/store/decision_records.h"

namespace minrisk::server {

// One call to be written to the decision log.
struct LogEntry {
  // The result of the commit.
  struct CommitResult {
    absl::Status status;
    bool written = false;
    // If not `written`: the rows stored under the request id, in order, up to one more than this
    // call has.
    std::vector<StoredDecision> existing_rows;
  };

  std::string model;
  std::vector<StoredDecision> rows;  // By position, from 0.
  bool has_response = true;          // If false, the entry is only looked up.
  // Fails if the caller is no longer waiting. The entry is then not logged.
  const std::function<absl::Status()>* check_caller = nullptr;
  // Called once, on any thread. Must not throw.
  std::function<void(const LogEntry&)> on_done;
  CommitResult result;
};

// A bounded queue of entries, and a thread that commits the pending ones in one transaction to
// amortize the disk sync. Thread-safe. The destructor completes every entry.
class GroupCommitter {
 public:
  explicit GroupCommitter(Database& database);

  // Never blocks. If the queue is full, completes `entry` immediately with ResourceExhausted.
  void SubmitEntry(LogEntry entry);

 private:
  void RunCommitLoop(const std::stop_token& stop);
  // Blocks until there are entries. Returns none once the queue is empty and `stop` is requested.
  std::vector<LogEntry> TakeGroup(const std::stop_token& stop);
  void CommitGroup(std::vector<LogEntry>& group);

  Database& database_;
  std::mutex mutex_;  // Guards the next two.
  std::deque<LogEntry> pending_;
  int64_t pending_bytes_ = 0;
  std::condition_variable_any submitted_;
  std::jthread thread_;
};

}  // namespace minrisk::server
