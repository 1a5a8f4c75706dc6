#pragma once

#include <chrono>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "minrisk/v1/access.pb.h"
#include "server/access/caller.h"
#include "server/base/atomic_snapshot.h"
#include "server/base/limits.h"
#include "server/store/change_feed.h"
#include "server/store/database.h"

namespace minrisk::server {

// Authenticates callers by the stored tokens and the "admin" token from a file. Thread-safe.
//
// Authentication is enabled permanently once a token of either kind is loaded. So a replica started
// without the file cannot be used to bypass the stored tokens.
//
// A disconnected replica misses revocations, so it accepts stored tokens only for `max_staleness`.
class TokenManager {
 public:
  TokenManager(Database& database, ChangeFeed& changes,
               std::chrono::seconds max_staleness = kMaxTokenStaleness);

  // Replaces the admin token with the secret in the file at `path`. On error the previous token
  // stays valid.
  absl::Status ReadAdminToken(const std::string& path);

  // Returns the caller for "Bearer SECRET", or Unauthenticated. Unavailable if this replica is too
  // stale to verify it. Never accesses storage, since any client can call it.
  absl::StatusOr<Caller> AuthenticateCaller(absl::string_view authorization) const;

  // The RPCs of v1::AccessService.
  absl::StatusOr<v1::CreateTokenResponse> CreateToken(const Caller& caller,
                                                      const v1::CreateTokenRequest& request);
  absl::StatusOr<v1::ListTokensResponse> ListTokens(const v1::ListTokensRequest& request);
  absl::StatusOr<v1::DeleteTokenResponse> DeleteToken(const Caller& caller,
                                                      const v1::DeleteTokenRequest& request);
  absl::StatusOr<v1::ListAuditEventsResponse> ListAuditEvents(
      const v1::ListAuditEventsRequest& request);

 private:
  struct TokenSnapshot {
    bool authentication_required = false;
    absl::flat_hash_map<std::string, Caller> callers_by_hash;
  };

  // Replaces the token named `owner.name`. An empty `hash` removes it.
  void PublishToken(const Caller& owner, const std::string& hash);

  Database& database_;
  ChangeFeed& changes_;
  const std::chrono::seconds max_staleness_;
  std::mutex publish_mutex_;
  AtomicSnapshot<TokenSnapshot> snapshot_;
};

}  // namespace minrisk::server
