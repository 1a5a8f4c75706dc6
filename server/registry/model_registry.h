#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "minrisk/v1/registry.pb.h"
#include "server/access/caller.h"
#include "server/registry/model_cache.h"
#include "server/registry/policy_usage.h"
#include "server/registry/request_id.h"
#include "server/store/database.h"
#include "server/store/model_records.h"

namespace minrisk::server {

// The stored models, versions and aliases. Thread-safe.
//
// A change is validated against its own transaction's records, never against the cache. It first
// verifies that the target version loads, and returns once this replica serves it.
class ModelRegistry {
 public:
  struct AddVersionRequest {
    std::string model;
    std::string creator;
    absl::string_view method_name;  // For the audit trail.
    // Promotes the version to live unless that would break callers. A first version is always live.
    bool promote = false;
    RequestId request_id;
  };

  // Runs in the transaction that adds `version`; an error rolls it back. `promotion_status` is the
  // error of a requested promotion that failed, or OK.
  using TransactionHook = absl::FunctionRef<absl::Status(Transaction&, const v1::Version& version,
                                                         const absl::Status& promotion_status)>;

  ModelRegistry(Database& database, ModelCache& cache, PolicyUsage& policy_usage)
      : database_(database), cache_(cache), policy_usage_(policy_usage) {}

  ModelCache& cache() { return cache_; }

  // Validates `model` and stores it as the next version.
  absl::StatusOr<v1::Version> AddVersion(const AddVersionRequest& request, const v1::Model& model,
                                         TransactionHook hook);

  // The RPCs of v1::RegistryService.
  absl::StatusOr<v1::ListModelsResponse> ListModels(const v1::ListModelsRequest& request);
  absl::StatusOr<v1::GetVersionResponse> GetVersion(const v1::GetVersionRequest& request);
  absl::StatusOr<v1::ListVersionsResponse> ListVersions(const v1::ListVersionsRequest& request);
  absl::StatusOr<v1::ListAliasMovesResponse> ListAliasMoves(
      const v1::ListAliasMovesRequest& request);
  absl::StatusOr<v1::PromoteResponse> Promote(const Caller& caller,
                                              const v1::PromoteRequest& request);
  absl::StatusOr<v1::RollbackResponse> Rollback(const Caller& caller,
                                                const v1::RollbackRequest& request);
  absl::StatusOr<v1::DeleteAliasResponse> DeleteAlias(const Caller& caller,
                                                      const v1::DeleteAliasRequest& request);
  absl::StatusOr<v1::DeleteVersionResponse> DeleteVersion(const Caller& caller,
                                                          const v1::DeleteVersionRequest& request);

  // `cancel_jobs` runs in the transaction that deletes the model; an error rolls it back.
  absl::Status DeleteModel(const Caller& caller, const v1::DeleteModelRequest& request,
                           absl::FunctionRef<absl::Status(Transaction&)> cancel_jobs);

 private:
  using MovePlanner = absl::FunctionRef<absl::StatusOr<v1::AliasMove>(const ModelRecords&)>;

  // Commits `change` to a model's records, and serves the result.
  absl::Status CommitChange(const std::string& name,
                            absl::FunctionRef<absl::Status(ModelRecords&)> change);

  absl::StatusOr<v1::AliasMove> MoveAlias(const Caller& caller, const std::string& name,
                                          const RequestId& request_id, MovePlanner plan);

  // Calls `read` with the records of the model `name`. NotFoundError if it does not exist.
  template <typename Value>
  absl::StatusOr<Value> ReadRecords(
      absl::string_view name, absl::FunctionRef<absl::StatusOr<Value>(const ModelRecords&)> read);

  Database& database_;
  ModelCache& cache_;
  PolicyUsage& policy_usage_;
};

}  // namespace minrisk::server
