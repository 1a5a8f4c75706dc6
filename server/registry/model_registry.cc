#include "server/registry/model_registry.h"

#include <utility>

#include "core/base/errors.h"
#include "server/base/crypto.h"
#include "server/base/errors.h"
#include "server/base/limits.h"
#include "server/base/names.h"
#include "server/base/protos.h"
#include "server/observability/log.h"
#include "server/registry/alias_rules.h"
#include "server/registry/model_serialization.h"
#include "server/registry/retained_decisions.h"
#include "server/store/audit_records.h"
#include "server/store/files.h"

namespace minrisk::server {
namespace {

absl::Status CheckModelExists(const ModelRecords& records) {
  if (!records.ReadAliases().empty()) return absl::OkStatus();
  return UnknownNameError("model", records.model(), ModelRecords::ReadNames(records.transaction()));
}

absl::Status CheckMovePermission(const Caller& caller, const std::string& alias) {
  if (!alias.empty() && alias != kLiveAlias) return absl::OkStatus();
  return caller.RequireRole(v1::ROLE_ADMIN, "moving the alias \"live\"");
}

void ApplyMove(ModelRecords& records, const std::string& actor, v1::AliasMove& move) {
  move.set_mover(actor);
  if (move.to_version() == move.from_version()) return;
  records.ApplyAliasMove(move);
  if (move.to_version() == 0) {
    RecordAuditEvent(records.transaction(), actor, "DeleteAlias",
                     records.model() + "@" + move.alias());
  } else {
    RecordAuditEvent(records.transaction(), actor, move.rollback() ? "Rollback" : "Promote",
                     absl::StrCat(records.model(), "@", move.to_version(), " as ", move.alias()));
  }
}

absl::Status PromoteToLive(ModelRecords& records, v1::Version& version) {
  v1::PromoteRequest request;
  request.set_version(version.number());
  ASSIGN_OR_RETURN(v1::AliasMove move, PlanPromotion(records, request));
  ApplyMove(records, version.creator(), move);
  version.add_aliases(move.alias());
  return absl::OkStatus();
}

v1::Version InitializeVersionRecord(absl::string_view bytes, const std::string& creator) {
  v1::Version version;
  *version.mutable_create_time() = GetCurrentTimestamp();
  version.set_checksum(ComputeSha256(bytes));
  version.set_size_bytes(std::ssize(bytes));
  version.set_creator(creator);
  return version;
}

}  // namespace

absl::Status ModelRegistry::CommitChange(const std::string& name,
                                         absl::FunctionRef<absl::Status(ModelRecords&)> change) {
  RETURN_IF_ERROR(database_.RunWriteTransaction([&](Transaction& transaction) {
    ModelRecords records(transaction, name);
    RETURN_IF_ERROR(change(records));
    ModelCache::RecordChange(records);
    return absl::OkStatus();
  }));
  return PrependLocation("the change is stored, but not served yet", cache_.SyncModel(name));
}

template <typename Value>
absl::StatusOr<Value> ModelRegistry::ReadRecords(
    absl::string_view name, absl::FunctionRef<absl::StatusOr<Value>(const ModelRecords&)> read) {
  return database_.RunReadTransaction([&](Transaction& transaction) -> absl::StatusOr<Value> {
    const ModelRecords records(transaction, std::string(name));
    RETURN_IF_ERROR(CheckModelExists(records));
    return read(records);
  });
}

absl::StatusOr<v1::Version> ModelRegistry::AddVersion(const AddVersionRequest& request,
                                                      const v1::Model& model,
                                                      TransactionHook hook) {
  RETURN_IF_ERROR(CheckName("model", request.model));
  if (std::cmp_greater(model.ByteSizeLong(), kMaxModelBytes)) {
    return ResourceExhaustedError("the model is larger than the limit of ",
                                  kMaxModelBytes / kMebibyte,
                                  " MiB. Use fewer rows, or a family that does not keep them.");
  }
  const std::string bytes = SerializeDeterministically(model);
  ASSIGN_OR_RETURN(const auto loaded, LoadedModel::LoadFromProto(
                                          model, InitializeVersionRecord(bytes, request.creator)));
  v1::Version version = loaded->MakeVersionRecord();
  FileWriter file(database_);
  RETURN_IF_ERROR(file.WriteBytes(bytes));
  const VersionLoader::VersionHandle handle = cache_.loader().InsertLoadedModel(file.id(), loaded);
  if (request.promote) policy_usage_.FlushUses();
  const auto add = [&](ModelRecords& records) {
    RETURN_IF_ERROR(file.FinishFile(records.transaction()));
    records.AddVersion(version, file.id());
    RecordAuditEvent(records.transaction(), request.creator, request.method_name,
                     absl::StrCat(request.model, "@", version.number()));
    const bool should_promote = request.promote || records.ReadAliases().empty();
    const absl::Status promotion_status =
        should_promote ? PromoteToLive(records, version) : absl::OkStatus();
    version.clear_outline();  // Must not be stored with the request id.
    return hook(records.transaction(), version, promotion_status);
  };
  RETURN_IF_ERROR(CommitChange(request.model, [&](ModelRecords& records) {
    return request.request_id.RunRequestOnce(records.transaction(), version,
                                             [&] { return add(records); });
  }));
  *version.mutable_outline() = loaded->model->metadata();
  LogInfo("version_added", {{"model", request.model},
                            {"version", version.number()},
                            {"alias", version.aliases().empty() ? "" : kLiveAlias}});
  return version;
}

absl::StatusOr<v1::AliasMove> ModelRegistry::MoveAlias(const Caller& caller,
                                                       const std::string& name,
                                                       const RequestId& request_id,
                                                       MovePlanner plan) {
  policy_usage_.FlushUses();
  v1::AliasMove move;
  // Loading must not block writers. A transaction whose target is not loaded aborts, and the move
  // is planned again after the load.
  std::string loaded_file;
  std::string target_file;
  VersionLoader::VersionHandle handle;
  const auto attempt = [&](ModelRecords& records) {
    RETURN_IF_ERROR(CheckModelExists(records));
    ASSIGN_OR_RETURN(move, plan(records));
    target_file = records.FindFile(move.to_version()).value_or("");
    if (target_file != loaded_file) return absl::AbortedError("the target is not loaded");
    ApplyMove(records, caller.name, move);
    return absl::OkStatus();
  };
  while (true) {
    const absl::Status status = CommitChange(name, [&](ModelRecords& records) {
      return request_id.RunRequestOnce(records.transaction(), move,
                                       [&] { return attempt(records); });
    });
    if (target_file == loaded_file) {
      RETURN_IF_ERROR(status);
      break;
    }
    handle = cache_.loader().LoadVersion(name, move.to_version(), target_file);
    RETURN_IF_ERROR(handle->loaded.status());
    loaded_file = target_file;
  }
  LogInfo("alias_moved", {{"model", name},
                          {"alias", move.alias()},
                          {"from", move.from_version()},
                          {"to", move.to_version()}});
  return move;
}

absl::StatusOr<v1::ListModelsResponse> ModelRegistry::ListModels(
    const v1::ListModelsRequest& request) {
  ASSIGN_OR_RETURN(const int64_t size, GetPageSize(request));
  return database_.RunReadTransaction([&](Transaction& transaction) {
    return ModelRecords::ListModels(transaction, request.page_token(), size);
  });
}

absl::StatusOr<v1::GetVersionResponse> ModelRegistry::GetVersion(
    const v1::GetVersionRequest& request) {
  // Clients call this before scoring a file, so it must depend on storage no more than Decide does.
  const auto served =
      cache_.RefreshSnapshot(VersionReference::ParseReference(request.model()).name);
  ASSIGN_OR_RETURN(const ResolvedVersion found, served->ResolveReference(request.model()));
  v1::GetVersionResponse response;
  v1::Version& version = *response.mutable_version();
  if (found.in_memory == nullptr || !found.in_memory->loaded.ok()) {
    ASSIGN_OR_RETURN(version,
                     ReadRecords<v1::Version>(found.model, [&](const ModelRecords& records) {
                       return DescribeVersion(records, found.number);
                     }));
    return response;
  }
  version = (*found.in_memory->loaded)->MakeVersionRecord();
  version.set_model(std::string(found.model));
  version.set_number(found.number);
  for (const auto& [alias, number] : served->FindModel(found.model)->aliases) {
    if (number == found.number) version.add_aliases(alias);
  }
  return response;
}

absl::StatusOr<v1::ListVersionsResponse> ModelRegistry::ListVersions(
    const v1::ListVersionsRequest& request) {
  ASSIGN_OR_RETURN(const Page page, Page::FromRequest(request));
  return ReadRecords<v1::ListVersionsResponse>(
      request.model(), [&](const ModelRecords& records) { return records.ListVersions(page); });
}

absl::StatusOr<v1::ListAliasMovesResponse> ModelRegistry::ListAliasMoves(
    const v1::ListAliasMovesRequest& request) {
  ASSIGN_OR_RETURN(const Page page, Page::FromRequest(request));
  return ReadRecords<v1::ListAliasMovesResponse>(
      request.model(), [&](const ModelRecords& records) { return records.ListMoves(page); });
}

absl::StatusOr<v1::PromoteResponse> ModelRegistry::Promote(const Caller& caller,
                                                           const v1::PromoteRequest& request) {
  RETURN_IF_ERROR(CheckMovePermission(caller, request.alias()));
  const auto plan = [&](const ModelRecords& records) { return PlanPromotion(records, request); };
  v1::PromoteResponse response;
  ASSIGN_OR_RETURN(*response.mutable_move(),
                   MoveAlias(caller, request.model(), RequestId(request), plan));
  return response;
}

absl::StatusOr<v1::RollbackResponse> ModelRegistry::Rollback(const Caller& caller,
                                                             const v1::RollbackRequest& request) {
  RETURN_IF_ERROR(CheckMovePermission(caller, request.alias()));
  const auto plan = [&](const ModelRecords& records) { return PlanRollback(records, request); };
  v1::RollbackResponse response;
  ASSIGN_OR_RETURN(*response.mutable_move(),
                   MoveAlias(caller, request.model(), RequestId(request), plan));
  return response;
}

absl::StatusOr<v1::DeleteAliasResponse> ModelRegistry::DeleteAlias(
    const Caller& caller, const v1::DeleteAliasRequest& request) {
  const auto plan = [&](const ModelRecords& records) { return PlanRemoval(records, request); };
  RETURN_IF_ERROR(MoveAlias(caller, request.model(), {}, plan).status());
  return v1::DeleteAliasResponse();
}

absl::StatusOr<v1::DeleteVersionResponse> ModelRegistry::DeleteVersion(
    const Caller& caller, const v1::DeleteVersionRequest& request) {
  RETURN_IF_ERROR(CommitChange(request.model(), [&](ModelRecords& records) {
    RETURN_IF_ERROR(CheckModelExists(records));
    RETURN_IF_ERROR(CheckVersionExists(records, request.version()));
    RETURN_IF_ERROR(CheckVersionUnreferenced(records, request.version()));
    RETURN_IF_ERROR(ReleaseVersionFromLog(records, request.version()));
    records.DeleteVersion(request.version());
    RecordAuditEvent(records.transaction(), caller.name, "DeleteVersion",
                     absl::StrCat(request.model(), "@", request.version()));
    return absl::OkStatus();
  }));
  EraseExpiredFiles(database_);
  LogInfo("version_deleted", {{"model", request.model()}, {"version", request.version()}});
  return v1::DeleteVersionResponse();
}

absl::Status ModelRegistry::DeleteModel(const Caller& caller, const v1::DeleteModelRequest& request,
                                        absl::FunctionRef<absl::Status(Transaction&)> cancel_jobs) {
  RETURN_IF_ERROR(CommitChange(request.model(), [&](ModelRecords& records) {
    RETURN_IF_ERROR(CheckModelExists(records));
    if (!request.force()) {
      return FailedPreconditionError(
          "model ", QuoteText(request.model()),
          " is being served. Delete it with force once nobody calls it.");
    }
    RETURN_IF_ERROR(ReleaseModelFromLog(records));
    records.DeleteModel();
    RecordAuditEvent(records.transaction(), caller.name, "DeleteModel", request.model());
    return cancel_jobs(records.transaction());
  }));
  EraseExpiredFiles(database_);
  LogInfo("model_deleted", {{"model", request.model()}});
  return absl::OkStatus();
}

}  // namespace minrisk::server
