#include "server/store/decision_records.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "server/base/limits.h"
#include "server/store/change_feed.h"

namespace minrisk::server {
namespace {

using ParameterLists = std::vector<std::vector<Transaction::SqlParameter>>;

constexpr int64_t kMaxInt64 = std::numeric_limits<int64_t>::max();
constexpr int64_t kEraseBatchSize = 500;

constexpr absl::string_view kColumns =
    "request_id, position, decided_at, version, caller, request, response, outcome";

StoredDecision ParseDecisionRow(const ResultRow& row) {
  return {.key = {.request_id = row.text(0), .position = row.integer(1)},
          .time = absl::FromUnixMicros(row.integer(2)),
          .version = row.integer(3),
          .caller = row.text(4),
          .request = row.text(5),
          .response = row.text(6),
          .outcome = row.text(7)};
}

std::vector<StoredDecision> ParseDecisionRows(const std::vector<ResultRow>& rows) {
  std::vector<StoredDecision> decisions(rows.size());
  std::ranges::transform(rows, decisions.begin(), ParseDecisionRow);
  return decisions;
}

}  // namespace

absl::Time LogSetting::ComputeHorizon() const {
  return std::max(past_horizon, absl::Now() - retention);
}

DecisionKey DecisionKey::ParseId(absl::string_view id) {
  const size_t separator = id.find(kSeparator);
  DecisionKey key{.request_id = std::string(id.substr(0, separator))};
  if (separator == absl::string_view::npos) return key;
  const bool has_position = absl::SimpleAtoi(id.substr(separator + 1), &key.position);
  return has_position && key.FormatId() == id ? key : DecisionKey();
}

std::string DecisionKey::FormatId() const {
  return position == 0 ? request_id : absl::StrCat(request_id + kSeparator, position);
}

DecisionRecords::DecisionRecords(Transaction& transaction, std::string model)
    : transaction_(transaction), model_(std::move(model)) {
  for (const ResultRow& row :
       transaction_.ExecuteStatement("SELECT enabled, retention, past_horizon, "
                                     "enabled_retention FROM log_settings WHERE model = $1",
                                     {model_})) {
    setting_ = {.enabled = row.integer(0) != 0,
                .retention = absl::Seconds(row.integer(1)),
                .enabled_retention = absl::Seconds(row.integer(3)),
                .past_horizon = absl::FromUnixMicros(row.integer(2))};
    horizon_ = absl::ToUnixMicros(setting_->ComputeHorizon());
  }
}

void DecisionRecords::PutSetting(const LogSetting& setting) {
  transaction_.ExecuteStatement(
      "INSERT INTO log_settings VALUES ($1, $2, $3, $4, $5) ON CONFLICT (model)"
      " DO UPDATE SET enabled = $2, retention = $3, past_horizon = $4, enabled_retention = $5",
      {model_, int64_t{setting.enabled ? 1 : 0}, absl::ToInt64Seconds(setting.retention),
       absl::ToUnixMicros(setting.past_horizon), absl::ToInt64Seconds(setting.enabled_retention)});
  ChangeFeed::RecordChange(transaction_, LogSetting::kChangeKind, model_);
}

void DecisionRecords::DeleteSetting() {
  transaction_.ExecuteStatement("DELETE FROM log_settings WHERE model = $1", {model_});
  ChangeFeed::RecordChange(transaction_, LogSetting::kChangeKind, model_);
}

std::vector<int64_t> DecisionRecords::InsertDecisions(
    std::span<const StoredDecision* const> decisions, int64_t replace_before) {
  ParameterLists parameters;
  parameters.reserve(decisions.size());
  for (const StoredDecision* each : decisions) {
    parameters.push_back({model_, each->key.request_id, each->key.position,
                          absl::ToUnixMicros(each->time), each->version, each->caller,
                          Blob{each->request}, Blob{each->response}, replace_before});
  }
  return transaction_
      .ExecuteBatch(
          "INSERT INTO decisions VALUES ($1, $2, $3, $4, $5, $6, '', $7, $8)"
          " ON CONFLICT (model, request_id, position) DO UPDATE SET decided_at = $4,"
          " version = $5, caller = $6, outcome = '', request = $7, response = $8"
          " WHERE decisions.decided_at < $9",
          parameters)
      .affected_row_counts;
}

std::vector<int64_t> DecisionRecords::InsertIfAbsent(std::span<const StoredDecision* const> heads) {
  return InsertDecisions(heads, horizon_);
}

// Any conflicting row belongs to an expired batch, and is overwritten.
void DecisionRecords::InsertBatchRows(std::span<const StoredDecision> rows) {
  std::vector<const StoredDecision*> each;
  for (const StoredDecision& row : rows) each.push_back(&row);
  if (!each.empty()) InsertDecisions(each, kMaxInt64);
}

std::optional<StoredDecision> DecisionRecords::FindDecision(const DecisionKey& key) const {
  const std::vector<ResultRow> rows = transaction_.ExecuteStatement(
      absl::StrCat("SELECT ", kColumns,
                   " FROM decisions WHERE model = $1 AND request_id = $2 AND position = $3"),
      {model_, key.request_id, key.position});
  if (rows.empty() || rows.front().integer(2) < horizon_) return std::nullopt;
  return ParseDecisionRow(rows.front());
}

std::vector<StoredDecision> DecisionRecords::FindByRequestId(absl::string_view request_id,
                                                             int64_t count) const {
  std::vector<StoredDecision> found = ParseDecisionRows(transaction_.ExecuteStatement(
      absl::StrCat("SELECT ", kColumns,
                   " FROM decisions WHERE model = $1 AND request_id = $2"
                   " ORDER BY position LIMIT $3"),
      {model_, request_id, count}));
  std::erase_if(found, [&](const auto& each) { return absl::ToUnixMicros(each.time) < horizon_; });
  return found;
}

std::vector<StoredDecision> DecisionRecords::ReadPage(std::optional<LogCursor>& cursor,
                                                      int64_t count) const {
  LogCursor from = *std::exchange(cursor, std::nullopt);
  if (absl::ToUnixMicros(from.start) < horizon_) {
    from = {.start = absl::FromUnixMicros(horizon_), .after = {}, .end = from.end};
  }
  const auto select = [&](absl::string_view columns, int64_t limit) {
    return transaction_.ExecuteStatement(
        absl::StrCat("SELECT ", columns,
                     " FROM decisions WHERE model = $1 AND length(request) > 0"
                     " AND (decided_at, request_id, position) > ($2, $3, $4) AND decided_at < $5"
                     " ORDER BY decided_at, request_id, position LIMIT $6"),
        {model_, absl::ToUnixMicros(from.start), from.after.request_id, from.after.position,
         absl::ToUnixMicros(from.end), limit});
  };
  const std::vector<ResultRow> sizes = select("length(request) + length(response)", count + 1);
  int64_t page_size = 0;
  for (int64_t bytes = 0;
       page_size < std::min(count, std::ssize(sizes)) && bytes < kTargetPageBytes;) {
    bytes += sizes[page_size++].integer(0);
  }
  std::vector<StoredDecision> page = ParseDecisionRows(select(kColumns, page_size));
  if (page_size < std::ssize(sizes)) {
    cursor = {.start = page.back().time, .after = page.back().key, .end = from.end};
  }
  return page;
}

std::map<DecisionKey, int64_t> DecisionRecords::FindVersions(
    std::span<const DecisionKey> keys) const {
  ParameterLists parameters;
  for (const DecisionKey& key : keys) parameters.push_back({model_, key.request_id, key.position});
  std::map<DecisionKey, int64_t> versions;
  for (const ResultRow& row :
       transaction_
           .ExecuteBatch(
               "SELECT request_id, position, decided_at, version FROM decisions"
               " WHERE model = $1 AND request_id = $2 AND position = $3 AND length(request) > 0",
               parameters)
           .rows) {
    if (row.integer(2) >= horizon_) versions[{row.text(0), row.integer(1)}] = row.integer(3);
  }
  return versions;
}

void DecisionRecords::SetOutcomes(std::span<const DecisionKey> keys,
                                  std::span<const std::string> outcomes) {
  ParameterLists parameters;
  for (size_t i = 0; i < keys.size(); ++i) {
    parameters.push_back({model_, keys[i].request_id, keys[i].position, outcomes[i]});
  }
  transaction_.ExecuteBatch(
      "UPDATE decisions SET outcome = $4 WHERE model = $1 AND request_id = $2 AND position = $3",
      parameters);
}

// Uses DELETE, not UPDATE, since only a deletion purges the old data from SQLite's files.
void DecisionRecords::EraseDecision(const StoredDecision& decision) {
  transaction_.ExecuteStatement(
      "DELETE FROM decisions WHERE model = $1 AND request_id = $2 AND position = $3",
      {model_, decision.key.request_id, decision.key.position});
  StoredDecision marker;
  marker.key = decision.key;
  marker.time = decision.time;
  marker.version = decision.version;
  InsertBatchRows({&marker, 1});
}

bool DecisionRecords::HasExpired() const {
  return transaction_
      .QueryInteger(
          "SELECT 1 FROM decisions WHERE model = $1 AND decided_at < $2"
          " ORDER BY decided_at LIMIT 1",
          {model_, horizon_})
      .has_value();
}

void DecisionRecords::EraseExpiredBatch() {
  ParameterLists parameters;
  const std::vector<ResultRow> oldest = transaction_.ExecuteStatement(
      "SELECT request_id, position, decided_at FROM decisions WHERE model = $1 AND decided_at < $2"
      " ORDER BY decided_at, request_id, position LIMIT $3",
      {model_, horizon_, kEraseBatchSize});
  for (const ResultRow& row : oldest) {
    parameters.push_back({model_, row.text(0), row.integer(1), row.integer(2)});
  }
  // Matching on decided_at preserves a new decision that has just reused the key.
  transaction_.ExecuteBatch(
      "DELETE FROM decisions"
      " WHERE model = $1 AND request_id = $2 AND position = $3 AND decided_at = $4",
      parameters);
}

bool DecisionRecords::HasDecisionForVersion(std::optional<int64_t> version) const {
  return transaction_
      .QueryInteger(
          "SELECT 1 FROM decisions WHERE model = $1 AND version BETWEEN $2 AND $3"
          " AND length(request) > 0 ORDER BY version LIMIT 1",
          {model_, version.value_or(0), version.value_or(kMaxInt64)})
      .has_value();
}

void DecisionRecords::DeleteMarkers(std::optional<int64_t> version) {
  transaction_.ExecuteStatement(
      "DELETE FROM decisions"
      " WHERE model = $1 AND version BETWEEN $2 AND $3 AND length(request) = 0",
      {model_, version.value_or(0), version.value_or(kMaxInt64)});
}

}  // namespace minrisk::server
