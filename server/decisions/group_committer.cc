#include "server/decisions/group_committer.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <span>
#include <utility>

#include "server/base/errors.h"
#include "server/base/limits.h"
#include "server/store/model_records.h"

namespace minrisk::server {
namespace {

// A transaction accepts no further entry at this size, so that other writers are not starved.
constexpr int64_t kMaxGroupBytes = 4 * kMebibyte;
// Under concurrent calls, commits start at least this far apart, so that groups are larger.
constexpr std::chrono::milliseconds kMinCommitInterval(2);

int64_t EstimateEntryBytes(const LogEntry& entry) {
  size_t bytes = 0;
  for (const StoredDecision& row : entry.rows) {
    bytes += sizeof row + row.request.size() + row.response.size();
  }
  return static_cast<int64_t>(bytes);
}

const std::string& GetEntryRequestId(const LogEntry* entry) {
  return entry->rows.front().key.request_id;
}

// Writes one model's entries and sets each `result`. Of entries with one id, writes only the first.
void WriteLogEntries(Transaction& transaction, const std::string& model,
                     std::vector<LogEntry*>& entries) {
  // Replicas that lock ids in the same order cannot deadlock.
  std::ranges::stable_sort(entries, {}, GetEntryRequestId);
  DecisionRecords records(transaction, model);
  // A deletion that this replica has not yet observed must fail only the affected entries.
  std::map<int64_t, bool> versions;
  const auto can_write = [&](const LogEntry& entry) {
    if (!entry.has_response || !records.setting()) return false;
    const auto [version, is_new] = versions.try_emplace(entry.rows.front().version);
    if (is_new) version->second = ModelRecords(transaction, model).HasVersion(version->first);
    return version->second;
  };

  std::vector<const StoredDecision*> first_rows;
  for (const LogEntry* entry : entries) {
    if (can_write(*entry)) first_rows.push_back(&entry->rows.front());
  }
  const std::vector<int64_t> claimed = records.InsertIfAbsent(first_rows);
  for (size_t claim_index = 0; LogEntry* entry : entries) {
    entry->result.written = can_write(*entry) && claimed[claim_index++] > 0;
    if (entry->result.written) records.InsertBatchRows(std::span(entry->rows).subspan(1));
  }
  for (LogEntry* entry : entries) {
    if (entry->result.written) continue;
    entry->result.existing_rows =
        records.FindByRequestId(GetEntryRequestId(entry), std::ssize(entry->rows) + 1);
  }
}

}  // namespace

GroupCommitter::GroupCommitter(Database& database)
    : database_(database), thread_([this](const std::stop_token& stop) { RunCommitLoop(stop); }) {}

void GroupCommitter::SubmitEntry(LogEntry entry) {
  const int64_t bytes = EstimateEntryBytes(entry);
  std::unique_lock lock(mutex_);
  if (std::ssize(pending_) < kMaxPendingLogCalls && pending_bytes_ < kMaxLoggedCallBytes) {
    pending_bytes_ += bytes;
    pending_.push_back(std::move(entry));
    lock.unlock();
    submitted_.notify_one();
    return;
  }
  lock.unlock();
  entry.result.status = ResourceExhaustedError(
      "the server is busy: too many decisions wait for storage. Try again later.");
  entry.on_done(entry);
}

void GroupCommitter::RunCommitLoop(const std::stop_token& stop) {
  while (true) {
    // The group holds its calls' memory and connections, so it must not outlive this iteration.
    std::vector<LogEntry> group = TakeGroup(stop);
    if (group.empty()) return;
    const auto start = std::chrono::steady_clock::now();
    CommitGroup(group);
    for (const LogEntry& entry : group) entry.on_done(entry);
    if (group.size() > 1) std::this_thread::sleep_until(start + kMinCommitInterval);
  }
}

std::vector<LogEntry> GroupCommitter::TakeGroup(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  submitted_.wait(lock, stop, [&] { return !pending_.empty(); });
  std::vector<LogEntry> group;
  int64_t bytes = 0;
  for (; !pending_.empty() && bytes < kMaxGroupBytes; pending_.pop_front()) {
    bytes += EstimateEntryBytes(group.emplace_back(std::move(pending_.front())));
  }
  pending_bytes_ -= bytes;
  return group;
}

void GroupCommitter::CommitGroup(std::vector<LogEntry>& group) {
  const absl::Status status = CatchExceptions([&] {
    std::map<std::string, std::vector<LogEntry*>> by_model;
    for (LogEntry& entry : group) {
      entry.result.status = (*entry.check_caller)();
      if (entry.result.status.ok()) by_model[entry.model].push_back(&entry);
    }
    if (by_model.empty()) return absl::OkStatus();
    return database_.RunAppendTransaction([&](Transaction& transaction) {
      for (auto& [model, entries] : by_model) WriteLogEntries(transaction, model, entries);
    });
  });
  for (LogEntry& entry : group) entry.result.status.Update(status);
}

}  // namespace minrisk::server
