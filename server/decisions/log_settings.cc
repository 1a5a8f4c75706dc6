#include "server/decisions/log_settings.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/errors.h"
#include "server/base/errors.h"
#include "server/base/names.h"
#include "server/base/periodic.h"
#include "server/decisions/requests.h"
#include "server/observability/log.h"
#include "server/store/audit_records.h"
#include "server/store/decision_records.h"
#include "server/store/model_records.h"

namespace minrisk::server {
namespace {

constexpr absl::Duration kMaxRetention = absl::Hours(24 * 36525);
// The erasure thread sleeps for this interval, then runs for at most about the same time.
constexpr std::chrono::seconds kErasureInterval(1);

v1::Logging ToLoggingProto(const LogSetting& setting) {
  v1::Logging logging;
  logging.set_enabled(setting.enabled);
  logging.mutable_retention()->set_seconds(absl::ToInt64Seconds(setting.retention));
  return logging;
}

// The retention of `request` or, if it has none, that which follows from `previous`.
absl::StatusOr<absl::Duration> ChooseRetention(const std::optional<LogSetting>& previous,
                                               const v1::SetLoggingRequest& request) {
  if (request.has_retention()) {
    const absl::Duration retention = absl::Seconds(request.retention().seconds());
    if (retention <= absl::ZeroDuration() || retention > kMaxRetention ||
        request.retention().nanos() != 0) {
      return InvalidArgumentError(
          "the retention is out of range. Specify whole seconds, from 1 up to 100 years.");
    }
    return retention;
  }
  if (!previous) {
    return InvalidArgumentError("model ", QuoteText(request.model()),
                                " has no log yet. To start one, specify a retention period.");
  }
  if (previous->enabled || !request.enabled()) return previous->retention;
  if (previous->enabled_retention == absl::ZeroDuration()) {
    return InvalidArgumentError("the log of ", QuoteText(request.model()),
                                " has no retention for new decisions. Specify a retention period.");
  }
  // A retention that was shortened while the log was disabled applies only to the existing
  // decisions.
  return std::max(previous->retention, previous->enabled_retention);
}

// The setting that results from applying `request`.
absl::StatusOr<LogSetting> ComputeLogSetting(const DecisionRecords& records,
                                             const v1::SetLoggingRequest& request) {
  const std::optional<LogSetting>& previous = records.setting();
  LogSetting setting = previous.value_or(LogSetting());
  if (setting.enabled) setting.enabled_retention = setting.retention;
  setting.enabled = request.enabled();
  ASSIGN_OR_RETURN(setting.retention, ChooseRetention(previous, request));
  if (!previous) return setting;
  setting.past_horizon = previous->ComputeHorizon();
  std::optional expiring_cursor = LogCursor{.after = {}, .end = setting.ComputeHorizon()};
  if (setting.retention < previous->retention && !request.force() &&
      !records.ReadPage(expiring_cursor, 1).empty()) {
    return FailedPreconditionError("a retention that short would erase decisions of ",
                                   QuoteText(request.model()),
                                   ". Set it with force to erase them.");
  }
  return setting;
}

// Returns whether any decision had expired. Reading first avoids a needless write transaction.
absl::StatusOr<bool> EraseExpiredBatch(Database& database, const std::string& model) {
  ASSIGN_OR_RETURN(const bool has_expired,
                   database.RunReadTransaction([&](Transaction& transaction) {
                     return DecisionRecords(transaction, model).HasExpired();
                   }));
  if (!has_expired) return false;
  return database.RunWriteTransaction([&](Transaction& transaction) {
    DecisionRecords(transaction, model).EraseExpiredBatch();
    return true;
  });
}

}  // namespace

LogSettings::LogSettings(Database& database, ChangeFeed& changes, ModelCache& models)
    : database_(database),
      changes_(changes),
      models_(models),
      replicas_(database, changes),
      eraser_(StartPeriodicThread(kErasureInterval, [this] { EraseExpiredDecisions(); })) {
  changes.AddSubscriber(LogSetting::kChangeKind,
                        [this](Transaction& transaction, const std::string& model) {
                          auto by_model = *by_model_.GetValue();
                          by_model.erase(model);
                          if (const auto setting = DecisionRecords(transaction, model).setting()) {
                            by_model[model] = ToLoggingProto(*setting);
                          }
                          by_model_.SetValue(std::move(by_model));
                        });
}

bool LogSettings::IsLogged(absl::string_view model) const {
  const auto by_model = by_model_.GetValue();
  const auto found = by_model->find(model);
  return found != by_model->end() && found->second.enabled();
}

absl::StatusOr<v1::SetLoggingResponse> LogSettings::SetLogging(
    const Caller& caller, const v1::SetLoggingRequest& request) {
  const std::string& model = request.model();
  RETURN_IF_ERROR(RequireExistingModel(models_, model));
  v1::SetLoggingResponse response;
  RETURN_IF_ERROR(database_.RunWriteTransaction([&](Transaction& transaction) -> absl::Status {
    if (ModelRecords(transaction, model).ReadAliases().empty()) {
      return NotFoundError("model ", QuoteText(model), " has just been deleted.");
    }
    DecisionRecords records(transaction, model);
    ASSIGN_OR_RETURN(const LogSetting setting, ComputeLogSetting(records, request));
    records.PutSetting(setting);
    *response.mutable_logging() = ToLoggingProto(setting);
    RecordAuditEvent(transaction, caller.name, "SetLogging",
                     absl::StrCat(model, setting.enabled ? " on" : " off", ", kept for ",
                                  absl::FormatDuration(setting.retention)));
    return absl::OkStatus();
  }));
  LogInfo(request.enabled() ? "logging_on" : "logging_off",
          {{"model", model}, {"by", caller.name}});
  RETURN_IF_ERROR(changes_.PollChanges());
  RETURN_IF_ERROR(PrependLocation("the setting is stored, but may not apply everywhere yet",
                                  replicas_.WaitForChange(changes_.last_applied_number())));
  return response;
}

absl::StatusOr<v1::GetLoggingResponse> LogSettings::GetLogging(
    const v1::GetLoggingRequest& request) const {
  RETURN_IF_ERROR(RequireExistingModel(models_, request.model()));
  const auto by_model = by_model_.GetValue();
  const auto found = by_model->find(request.model());
  v1::GetLoggingResponse response;
  *response.mutable_logging() = found == by_model->end() ? v1::Logging() : found->second;
  return response;
}

// Erases one batch per model, round-robin. A failure is retried in the next interval.
void LogSettings::EraseExpiredDecisions() {
  const auto deadline = std::chrono::steady_clock::now() + kErasureInterval;
  std::vector<std::string> models = GetKeys(*by_model_.GetValue());
  while (!models.empty() && std::chrono::steady_clock::now() < deadline) {
    std::erase_if(models, [&](const std::string& model) {
      return !CatchExceptions([&] { return EraseExpiredBatch(database_, model); }).value_or(false);
    });
  }
}

}  // namespace minrisk::server
