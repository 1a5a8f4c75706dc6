#include "server/store/change_feed.h"

#include "server/base/errors.h"
#include "server/observability/log.h"
#include "server/store/schema.h"

namespace minrisk::server {

void ChangeFeed::AddSubscriber(const std::string& kind, Subscriber subscriber) {
  const std::scoped_lock lock(mutex_);
  subscribers_[kind] = std::move(subscriber);
}

void ChangeFeed::RemoveSubscribers() {
  const std::scoped_lock lock(mutex_);
  subscribers_.clear();
  notified_keys_.clear();
}

int64_t ChangeFeed::RecordChange(Transaction& transaction, absl::string_view kind,
                                 absl::string_view name) {
  const int64_t number = IncrementSequence(transaction, "changes");
  transaction.ExecuteStatement(
      "INSERT INTO changes VALUES ($1, $2, $3) ON CONFLICT (kind, name) DO UPDATE SET number = $3",
      {kind, name, number});
  return number;
}

void ChangeFeed::PollIfAvailable() {
  if (is_available_) PollChanges().IgnoreError();
}

absl::Status ChangeFeed::PollChanges() {
  const int64_t initial_poll_count = poll_count_;
  const std::scoped_lock lock(mutex_);
  if (poll_count_ == initial_poll_count) {
    ++poll_count_;
    last_poll_status_ = CatchExceptions([&] {
      return database_.RunReadTransaction([&](auto& reader) { ApplyNewChanges(reader); });
    });
    if (last_poll_status_.ok()) last_success_time_ = Clock::now();
    const bool was_available = is_available_.exchange(last_poll_status_.ok());
    if (was_available && !is_available_) LogError("registry_down");
    if (!was_available && is_available_ && initial_poll_count > 0) LogInfo("registry_up");
  }
  return last_poll_status_;
}

void ChangeFeed::ApplyNewChanges(Transaction& transaction) {
  const int64_t latest =
      *transaction.QueryInteger("SELECT COALESCE(MAX(number), 0) FROM changes", {});
  const bool rewound = latest < last_applied_number_;
  if (rewound) LogError("registry_rewound", {{"from", last_applied_number()}, {"to", latest}});
  // After a restore or a failover to a lagging standby, any entry may have changed. An outage can
  // hide either, since new changes may have reused the numbers of the lost ones.
  if (rewound || !is_available_) {
    for (const auto& [kind, name] : notified_keys_) subscribers_[kind](transaction, name);
    last_applied_number_ = 0;
  }
  if (latest == last_applied_number_) return;
  for (const ResultRow& row : transaction.ExecuteStatement(
           "SELECT kind, name, number FROM changes WHERE number > $1 ORDER BY number",
           {last_applied_number()})) {
    if (const auto subscriber = subscribers_.find(row.text(0)); subscriber != subscribers_.end()) {
      subscriber->second(transaction, row.text(1));
      notified_keys_.emplace(row.text(0), row.text(1));
    }
    last_applied_number_ = row.integer(2);
  }
}

}  // namespace minrisk::server
