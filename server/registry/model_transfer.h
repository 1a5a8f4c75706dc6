#pragma once

#include "absl/status/statusor.h"
#include "minrisk/v1/registry.pb.h"
#include "server/access/caller.h"
#include "server/base/memory_budget.h"
#include "server/base/streams.h"
#include "server/registry/model_registry.h"
#include "server/store/database.h"

namespace minrisk::server {

// Imports and exports models as JSON, within the request memory budget. Thread-safe.
class ModelTransfer {
 public:
  ModelTransfer(Database& database, ModelRegistry& models, MemoryBudget& memory)
      : database_(database), models_(models), memory_(memory) {}

  // The RPCs of v1::RegistryService.
  absl::Status ExportModel(const Caller& caller, const v1::ExportModelRequest& request,
                           Sink<v1::ExportModelResponse> send);
  absl::StatusOr<v1::ImportModelResponse> ImportModel(const Caller& caller,
                                                      Source<v1::ImportModelRequest> receive);

 private:
  Database& database_;
  ModelRegistry& models_;
  MemoryBudget& memory_;
};

}  // namespace minrisk::server
