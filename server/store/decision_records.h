// The stored decision log. The rules for writing and reading it are in decisions/.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "server/store/database.h"

namespace minrisk::server {

// A model's decision log settings.
struct LogSetting {
  // The `kind` of its changes in the change feed.
  static constexpr const char* kChangeKind = "log_setting";

  bool enabled = false;
  absl::Duration retention;
  // The retention before the log was disabled. Zero if that is unknown.
  absl::Duration enabled_retention;
  // The horizon at the last change of `retention`, so an increase restores no expired decision.
  absl::Time past_horizon = absl::UnixEpoch();

  // Returns the time before which decisions have expired.
  absl::Time ComputeHorizon() const;
};

// A decision's key in its model's log. Every request inserts position 0 of its request id, so that
// one insertion resolves a race between requests. The rows of a batch have positions from 1.
struct DecisionKey {
  static constexpr char kSeparator = '#';

  // A malformed `id` yields a key that matches no decision.
  static DecisionKey ParseId(absl::string_view id);
  std::string FormatId() const;

  friend auto operator<=>(const DecisionKey&, const DecisionKey&) = default;

  std::string request_id;
  int64_t position = 0;
};

// A decision or, if `request` is empty, a marker that reserves `key`. A marker's `response` is
// empty for an erased decision, and is the batch header at position 0 of a batch.
struct StoredDecision {
  bool is_marker() const { return request.empty(); }
  bool is_erased() const { return is_marker() && response.empty(); }

  DecisionKey key;
  absl::Time time;
  int64_t version = 0;
  std::string caller;
  // A serialized DecideRequest, and DecideResponse without its id. For the rows of a batch, see
  // decisions/batch_rows.h.
  std::string request;
  std::string response;
  std::string outcome;
};

// The unread range of a log, ordered by time and key.
struct LogCursor {
  absl::Time start = absl::UnixEpoch();
  DecisionKey after;  // Among the decisions at `start`.
  absl::Time end = absl::InfiniteFuture();
};

// One model's log, within a transaction. Lookups exclude expired decisions.
class DecisionRecords {
 public:
  // Reads the model's setting.
  DecisionRecords(Transaction& transaction, std::string model);

  // Nullopt if logging was never enabled for the model.
  const std::optional<LogSetting>& setting() const { return setting_; }
  void PutSetting(const LogSetting& setting);
  void DeleteSetting();

  // Inserts, in order, the `heads` whose keys are unused. Returns 1 for each inserted, else 0.
  std::vector<int64_t> InsertIfAbsent(std::span<const StoredDecision* const> heads);
  // Inserts the `rows` of a batch whose head has been inserted.
  void InsertBatchRows(std::span<const StoredDecision> rows);

  // Both lookups also return markers.
  std::optional<StoredDecision> FindDecision(const DecisionKey& key) const;
  std::vector<StoredDecision> FindByRequestId(absl::string_view request_id, int64_t count) const;

  // Returns up to `count` decisions, or fewer if they reach kTargetPageBytes. Advances `cursor`
  // past them, or resets it at the end of the range.
  std::vector<StoredDecision> ReadPage(std::optional<LogCursor>& cursor, int64_t count) const;

  // Returns the model version for each of `keys` that has a decision.
  std::map<DecisionKey, int64_t> FindVersions(std::span<const DecisionKey> keys) const;
  // Sets the outcome of keys[i] to outcomes[i].
  void SetOutcomes(std::span<const DecisionKey> keys, std::span<const std::string> outcomes);

  // Replaces `decision` with a marker.
  void EraseDecision(const StoredDecision& decision);

  bool HasExpired() const;
  // Erases up to kEraseBatchSize expired decisions, oldest first.
  void EraseExpiredBatch();

  // Both apply to `version`, or to all versions if it is nullopt. An expired decision counts until
  // it is erased.
  bool HasDecisionForVersion(std::optional<int64_t> version) const;
  void DeleteMarkers(std::optional<int64_t> version);

 private:
  std::vector<int64_t> InsertDecisions(std::span<const StoredDecision* const> decisions,
                                       int64_t replace_before);

  Transaction& transaction_;
  std::string model_;
  std::optional<LogSetting> setting_;
  int64_t horizon_ = std::numeric_limits<int64_t>::min();  // In microseconds since 1970.
};

}  // namespace minrisk::server
