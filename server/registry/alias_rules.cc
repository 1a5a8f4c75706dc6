#include "server/registry/alias_rules.h"

#include <optional>
#include <string>

#include "core/base/errors.h"
#include "server/base/errors.h"
#include "server/base/names.h"
#include "server/base/protos.h"
#include "server/registry/compatibility.h"
#include "server/registry/model_serialization.h"

namespace minrisk::server {
namespace {

// Returns a move whose from_version is the current target of `alias`, or 0 if `alias` is new.
v1::AliasMove MakeAliasMove(const ModelRecords& records, const std::string& alias) {
  v1::AliasMove move;
  move.set_alias(alias.empty() ? std::string(kLiveAlias) : alias);
  move.set_from_version(records.ReadAliases()[move.alias()]);
  *move.mutable_move_time() = GetCurrentTimestamp();
  return move;
}

absl::Status CheckAliasExists(const ModelRecords& records, const v1::AliasMove& move) {
  if (move.from_version() != 0) return absl::OkStatus();
  return PrependLocation(absl::StrCat("model ", QuoteText(records.model())),
                         UnknownNameError("alias", move.alias(), GetKeys(records.ReadAliases())));
}

template <typename Request>
absl::Status CheckExpectedVersion(const Request& request, const v1::AliasMove& move) {
  if (!request.has_expected_version() || request.expected_version() == move.from_version()) {
    return absl::OkStatus();
  }
  const auto describe = [](int64_t number) {
    return number == 0 ? "no version" : absl::StrCat("version ", number);
  };
  return absl::AbortedError(
      absl::StrCat(request.model(), "@", move.alias(), " names ", describe(move.from_version()),
                   ", but the request expects ", describe(request.expected_version()),
                   ". Check the model's history, then try again."));
}

}  // namespace

absl::StatusOr<v1::AliasMove> PlanPromotion(const ModelRecords& records,
                                            const v1::PromoteRequest& request) {
  v1::AliasMove move = MakeAliasMove(records, request.alias());
  move.set_to_version(request.version());
  RETURN_IF_ERROR(CheckAlias(move.alias()));
  RETURN_IF_ERROR(CheckVersionExists(records, request.version()));
  RETURN_IF_ERROR(CheckExpectedVersion(request, move));
  if (!request.force()) RETURN_IF_ERROR(CheckMoveCompatibility(records, move));
  return move;
}

absl::StatusOr<v1::AliasMove> PlanRollback(const ModelRecords& records,
                                           const v1::RollbackRequest& request) {
  v1::AliasMove move = MakeAliasMove(records, request.alias());
  RETURN_IF_ERROR(CheckAliasExists(records, move));
  RETURN_IF_ERROR(CheckExpectedVersion(request, move));
  const std::optional<int64_t> target = records.FindRollbackTarget(move.alias());
  if (!target) {
    return FailedPreconditionError(records.model(), "@", move.alias(),
                                   " has no earlier version to restore.");
  }
  if (!records.HasVersion(*target)) {
    return FailedPreconditionError(records.model(), "@", move.alias(),
                                   " would roll back to version ", *target,
                                   ", which was deleted. Promote another version.");
  }
  move.set_to_version(*target);
  move.set_rollback(true);
  if (!request.force()) RETURN_IF_ERROR(CheckMoveCompatibility(records, move));
  return move;
}

absl::StatusOr<v1::AliasMove> PlanRemoval(const ModelRecords& records,
                                          const v1::DeleteAliasRequest& request) {
  v1::AliasMove move = MakeAliasMove(records, request.alias());
  if (move.alias() == kLiveAlias) {
    return InvalidArgumentError(
        "the alias \"live\" cannot be removed. Name another, or delete the model.");
  }
  RETURN_IF_ERROR(CheckAliasExists(records, move));
  return move;
}

absl::Status CheckVersionUnreferenced(const ModelRecords& records, int64_t number) {
  for (const auto& [alias, alias_version] : records.ReadAliases()) {
    if (alias_version == number) {
      return FailedPreconditionError(records.model(), "@", number, " is served as ",
                                     QuoteText(alias), ". Move that alias first.");
    }
    if (records.FindRollbackTarget(alias) == number) {
      return FailedPreconditionError(records.model(), "@", number, " is the rollback target of ",
                                     QuoteText(alias),
                                     ". It can be deleted after that alias's next promotion.");
    }
  }
  return absl::OkStatus();
}

}  // namespace minrisk::server
