#include "server/registry/retained_decisions.h"

#include <optional>

#include "core/base/errors.h"
#include "server/base/errors.h"
#include "server/store/decision_records.h"

namespace minrisk::server {
namespace {

absl::Status ReleaseFromLog(DecisionRecords& log, std::optional<int64_t> version,
                            absl::string_view name) {
  log.EraseExpiredBatch();
  if (log.HasDecisionForVersion(version)) {
    return FailedPreconditionError(
        "the decision log holds decisions of ", name,
        ", which could not be replayed without it. Wait until they have expired, erase"
        " them, or shorten the log's retention.");
  }
  log.DeleteMarkers(version);
  return absl::OkStatus();
}

}  // namespace

absl::Status ReleaseVersionFromLog(const ModelRecords& model, int64_t version) {
  DecisionRecords log(model.transaction(), model.model());
  return ReleaseFromLog(log, version, absl::StrCat(model.model(), "@", version));
}

absl::Status ReleaseModelFromLog(const ModelRecords& model) {
  DecisionRecords log(model.transaction(), model.model());
  if (!log.setting()) return absl::OkStatus();
  RETURN_IF_ERROR(ReleaseFromLog(log, std::nullopt, QuoteText(model.model())));
  log.DeleteSetting();
  return absl::OkStatus();
}

}  // namespace minrisk::server
