#include "server/decisions/stored_decisions.h"

#include <utility>

#include "google/protobuf/util/time_util.h"
#include "server/base/limits.h"
#include "server/decisions/batch_rows.h"

namespace minrisk::server {
namespace {

// Decodes records, and reads a batch's header once for consecutive rows.
class DecisionDecoder {
 public:
  explicit DecisionDecoder(const DecisionRecords& records) : records_(records) {}

  // Returns nothing for a row whose header another replica has already deleted as expired.
  std::optional<v1::LoggedDecision> DecodeDecision(const StoredDecision& stored) {
    v1::LoggedDecision decision;
    if (stored.key.position == 0) {
      *decision.mutable_request() = ParseRecord<v1::DecideRequest>(stored.request);
      *decision.mutable_response() = ParseRecord<v1::DecideResponse>(stored.response);
    } else if (const BatchDecoder* batch = FindBatch(stored)) {
      *decision.mutable_request() = batch->DecodeRequest(stored);
      *decision.mutable_response() = batch->DecodeResponse(stored);
    } else {
      return std::nullopt;
    }
    decision.set_decision_id(stored.key.FormatId());
    decision.mutable_response()->set_decision_id(decision.decision_id());
    *decision.mutable_decide_time() =
        google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(absl::ToUnixMicros(stored.time));
    decision.set_caller(stored.caller);
    decision.set_outcome(stored.outcome);
    return decision;
  }

 private:
  const BatchDecoder* FindBatch(const StoredDecision& row) {
    if (row.key.request_id != batch_id_ || row.time != batch_time_) {
      batch_id_ = row.key.request_id;
      batch_time_ = row.time;
      batch_.reset();
      // A header with another time belongs to a later call that reused the expired id.
      const auto header = records_.FindDecision({.request_id = batch_id_, .position = 0});
      if (header && header->time == row.time) batch_.emplace(*header);
    }
    return batch_ ? &*batch_ : nullptr;
  }

  const DecisionRecords& records_;
  std::string batch_id_;
  absl::Time batch_time_;
  std::optional<BatchDecoder> batch_;
};

}  // namespace

std::optional<v1::LoggedDecision> FindDecision(const DecisionRecords& records,
                                               const std::string& decision_id) {
  const auto stored = records.FindDecision(DecisionKey::ParseId(decision_id));
  if (!stored || stored->is_marker()) return std::nullopt;
  return DecisionDecoder(records).DecodeDecision(*stored);
}

std::vector<v1::LoggedDecision> ReadDecisionPage(const DecisionRecords& records,
                                                 std::optional<LogCursor>& cursor,
                                                 int64_t max_count) {
  const absl::Time end_time = cursor->end;
  const std::vector<StoredDecision> page = records.ReadPage(cursor, max_count);
  DecisionDecoder decoder(records);
  std::vector<v1::LoggedDecision> decisions;
  int64_t byte_count = 0;
  for (const StoredDecision& stored : page) {
    std::optional<v1::LoggedDecision> decision = decoder.DecodeDecision(stored);
    if (!decision) continue;
    byte_count += static_cast<int64_t>(decisions.emplace_back(*std::move(decision)).ByteSizeLong());
    if (byte_count >= kTargetPageBytes && &stored != &page.back()) {
      cursor = {.start = stored.time, .after = stored.key, .end = end_time};
      break;
    }
  }
  return decisions;
}

}  // namespace minrisk::server
