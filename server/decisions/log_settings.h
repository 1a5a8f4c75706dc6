#pragma once

#include <string>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "minrisk/v1/decision_log.pb.h"
#include "server/access/caller.h"
#include "server/base/atomic_snapshot.h"
#include "server/registry/model_cache.h"
#include "server/store/change_feed.h"
#include "server/store/database.h"
#include "server/store/replica_barrier.h"

namespace minrisk::server {

// Each model's logging state and retention, and a thread that erases expired decisions.
// Thread-safe.
class LogSettings {
 public:
  // Construct before the first ChangeFeed::PollChanges.
  LogSettings(Database& database, ChangeFeed& changes, ModelCache& models);

  // Never blocks.
  bool IsLogged(absl::string_view model) const;

  // The RPCs of v1::DecisionLogService.
  absl::StatusOr<v1::SetLoggingResponse> SetLogging(const Caller& caller,
                                                    const v1::SetLoggingRequest& request);
  absl::StatusOr<v1::GetLoggingResponse> GetLogging(const v1::GetLoggingRequest& request) const;

 private:
  void EraseExpiredDecisions();

  Database& database_;
  ChangeFeed& changes_;
  ModelCache& models_;
  ReplicaBarrier replicas_;
  AtomicSnapshot<absl::flat_hash_map<std::string, v1::Logging>> by_model_;
  std::jthread eraser_;
};

}  // namespace minrisk::server
