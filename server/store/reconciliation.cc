#include "server/store/reconciliation.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "server/base/crypto.h"
#include "server/base/protos.h"
#include "server/store/audit_records.h"
#include "server/store/change_feed.h"
#include "server/store/decision_records.h"
#include "server/store/model_records.h"
#include "server/store/token_records.h"

namespace minrisk::server {
namespace {

constexpr const char* kRestoreActor = "(restore)";

// A registry with no token disables authentication. This placeholder's secret is discarded.
StoredToken MakePlaceholderToken() {
  StoredToken stored{.token = {}, .hash = ComputeSha256(GenerateRandomId())};
  stored.token.set_name("restore-placeholder");
  stored.token.set_role(v1::ROLE_DECIDE);
  stored.token.set_creator(kRestoreActor);
  *stored.token.mutable_create_time() = GetCurrentTimestamp();
  return stored;
}

// Returns how many of the tokens in `restored` are not among `valid_tokens`.
int64_t ReplaceTokens(Transaction& restored, std::vector<StoredToken> valid_tokens) {
  int64_t revoked_count = 0;
  for (const StoredToken& stored : ReadAllTokens(restored)) {
    if (!std::ranges::contains(valid_tokens, stored.hash, &StoredToken::hash)) ++revoked_count;
    EraseToken(restored, stored.token.name());
    ChangeFeed::RecordChange(restored, StoredToken::kChangeKind, stored.token.name());
  }
  if (valid_tokens.empty() && revoked_count > 0) valid_tokens.push_back(MakePlaceholderToken());
  for (const StoredToken& stored : valid_tokens) {
    AddToken(restored, stored);
    ChangeFeed::RecordChange(restored, StoredToken::kChangeKind, stored.token.name());
  }
  return revoked_count;
}

void ExpireDecisionsBefore(Transaction& restored, const std::string& model, absl::Time horizon) {
  DecisionRecords records(restored, model);
  std::optional<LogSetting> setting = records.setting();
  if (!setting || setting->past_horizon >= horizon) return;
  setting->past_horizon = horizon;
  records.PutSetting(*setting);
}

// Repeats the erasure that `event` records, if any. True if that erased a single decision.
bool RepeatErasure(Transaction& restored, const v1::AuditEvent& event) {
  if (event.action() == "DeleteModel") {  // It succeeds only if the model's log is empty.
    ExpireDecisionsBefore(
        restored, event.subject(),
        absl::FromUnixMicros(
            google::protobuf::util::TimeUtil::TimestampToMicroseconds(event.event_time())));
  }
  if (event.action() != "EraseDecision") return false;
  const std::pair<std::string, std::string> model_and_id = absl::StrSplit(event.subject(), ' ');
  DecisionRecords records(restored, model_and_id.first);
  const std::optional<StoredDecision> stored =
      records.FindDecision(DecisionKey::ParseId(model_and_id.second));
  if (!stored || stored->is_marker()) return false;
  records.EraseDecision(*stored);
  return true;
}

// Appends the audit events that `restored` lacks, so that a later restore finds them too, and
// repeats their erasures. Returns the number of decisions erased.
absl::StatusOr<int64_t> ReplayAuditTrail(Transaction& restored, Database& previous) {
  constexpr int64_t kPageSize = 1000;
  int64_t erased_count = 0;
  for (int64_t after_id = 0;;) {
    ASSIGN_OR_RETURN(const auto page, previous.RunReadTransaction([&](Transaction& transaction) {
      return ReadAuditRecords(transaction, after_id, kPageSize);
    }));
    if (page.empty()) return erased_count;
    auto existing = ReadAuditRecords(restored, after_id, kPageSize);
    for (const auto& [id, record] : page) {
      if (existing[id] == record) continue;
      AppendAuditRecord(restored, record);
      if (RepeatErasure(restored, ParseRecord<v1::AuditEvent>(record))) ++erased_count;
    }
    after_id = page.rbegin()->first;
  }
}

// Copies the horizons of `previous`, in case a retention was shortened after the backup.
absl::Status CopyHorizons(Transaction& restored, Database& previous) {
  for (const std::string& model : ModelRecords::ReadNames(restored)) {
    ASSIGN_OR_RETURN(
        const absl::Time horizon, previous.RunReadTransaction([&](Transaction& transaction) {
          const DecisionRecords records(transaction, model);
          return records.setting() ? records.setting()->ComputeHorizon() : absl::InfinitePast();
        }));
    ExpireDecisionsBefore(restored, model, horizon);
  }
  return absl::OkStatus();
}

// Whether `previous` continues the history of `restored`. A registry that a server created after
// the original was lost does not, and has no record of the erasures.
absl::StatusOr<bool> HasCommonHistory(Database& restored, Database& previous) {
  const auto read_first_event = [](Transaction& transaction) {
    return ReadAuditRecords(transaction, /*after_id=*/0, /*count=*/1);
  };
  ASSIGN_OR_RETURN(const auto restored_event, restored.RunReadTransaction(read_first_event));
  ASSIGN_OR_RETURN(const auto previous_event, previous.RunReadTransaction(read_first_event));
  return restored_event.empty() || restored_event == previous_event;
}

}  // namespace

absl::StatusOr<ReconciliationSummary> ReconcileRegistry(Database& restored, Database* previous) {
  if (previous != nullptr) {
    ASSIGN_OR_RETURN(const bool is_related, HasCommonHistory(restored, *previous));
    if (!is_related) previous = nullptr;
  }
  ReconciliationSummary summary{.has_previous = previous != nullptr};
  RETURN_IF_ERROR(restored.RunWriteTransaction([&](Transaction& transaction) -> absl::Status {
    std::vector<StoredToken> valid_tokens;
    if (previous != nullptr) {
      ASSIGN_OR_RETURN(valid_tokens, previous->RunReadTransaction(ReadAllTokens));
      ASSIGN_OR_RETURN(summary.erased_decision_count, ReplayAuditTrail(transaction, *previous));
      RETURN_IF_ERROR(CopyHorizons(transaction, *previous));
    }
    summary.revoked_token_count = ReplaceTokens(transaction, std::move(valid_tokens));
    RecordAuditEvent(transaction, kRestoreActor, "Restore",
                     absl::StrCat("tokens revoked: ", summary.revoked_token_count,
                                  ", decisions erased: ", summary.erased_decision_count));
    return absl::OkStatus();
  }));
  return summary;
}

}  // namespace minrisk::server
