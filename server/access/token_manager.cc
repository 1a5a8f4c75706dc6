#include "server/access/token_manager.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/errors.h"
#include "server/base/crypto.h"
#include "server/base/errors.h"
#include "server/base/files.h"
#include "server/base/names.h"
#include "server/base/protos.h"
#include "server/observability/log.h"
#include "server/store/audit_records.h"
#include "server/store/token_records.h"

namespace minrisk::server {
namespace {

constexpr const char* kAdminName = "admin";
constexpr size_t kMinSecretLength = 16;

// A secret embeds the change number of its token, so that a replica can detect that it is stale.
constexpr absl::string_view kSecretPrefix = "minrisk_";

int64_t ParseChangeNumber(absl::string_view secret) {
  int64_t change = 0;
  const bool has_number = absl::ConsumePrefix(&secret, kSecretPrefix) &&
                          absl::SimpleAtoi(secret.substr(0, secret.find('_')), &change);
  return has_number ? change : 0;
}

}  // namespace

TokenManager::TokenManager(Database& database, ChangeFeed& changes,
                           std::chrono::seconds max_staleness)
    : database_(database), changes_(changes), max_staleness_(max_staleness) {
  changes.AddSubscriber(
      StoredToken::kChangeKind, [this](Transaction& transaction, const std::string& name) {
        const StoredToken stored = FindToken(transaction, name).value_or(StoredToken());
        PublishToken({.name = name, .role = stored.token.role()}, stored.hash);
      });
}

void TokenManager::PublishToken(const Caller& owner, const std::string& hash) {
  const std::scoped_lock lock(publish_mutex_);
  const std::shared_ptr<const TokenSnapshot> previous = snapshot_.GetValue();
  const auto existing = previous->callers_by_hash.find(hash);
  if (existing != previous->callers_by_hash.end() && existing->second.name == owner.name) return;
  TokenSnapshot snapshot = *previous;
  absl::erase_if(snapshot.callers_by_hash,
                 [&](const auto& entry) { return entry.second.name == owner.name; });
  if (!hash.empty()) {
    snapshot.callers_by_hash[hash] = owner;
    snapshot.authentication_required = true;
  }
  snapshot_.SetValue(std::move(snapshot));
}

absl::Status TokenManager::ReadAdminToken(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string contents, ReadFile("--admin-token-file", path));
  const absl::string_view secret = absl::StripAsciiWhitespace(contents);
  if (secret.size() < kMinSecretLength || !std::ranges::all_of(secret, absl::ascii_isgraph)) {
    return InvalidArgumentError("--admin-token-file ", path, " must hold one word of at least ",
                                kMinSecretLength,
                                " ASCII characters. Make one with: openssl rand -hex 32");
  }
  PublishToken({.name = kAdminName, .role = v1::ROLE_ADMIN}, ComputeSha256(secret));
  return absl::OkStatus();
}

absl::StatusOr<Caller> TokenManager::AuthenticateCaller(absl::string_view authorization) const {
  constexpr absl::string_view kScheme = "Bearer ";
  const int64_t last_applied_number =
      changes_.last_applied_number();  // Read first, so `snapshot` is no older.
  const std::shared_ptr<const TokenSnapshot> snapshot = snapshot_.GetValue();
  if (!snapshot->authentication_required)
    return Caller{.name = "(anonymous)", .role = v1::ROLE_ADMIN};
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError(
        "the call has no token. Set MINRISK_TOKEN, or send \"authorization: Bearer SECRET\".");
  }
  const absl::string_view secret = absl::StripAsciiWhitespace(authorization.substr(kScheme.size()));
  // The lookup time depends only on the hash, so it leaks nothing about the secret.
  const auto found = snapshot->callers_by_hash.find(ComputeSha256(secret));
  if (found == snapshot->callers_by_hash.end()) {
    if (database_.is_shared() && ParseChangeNumber(secret) > last_applied_number) {
      return absl::UnavailableError(
          "this replica has not loaded the token yet. Try again. If the error persists, the token "
          "belongs to another registry, or a restore removed it.");
    }
    return absl::UnauthenticatedError(
        "the token is invalid or revoked. Request one from an admin.");
  }
  if (changes_.outage_duration() > max_staleness_ && database_.is_shared() &&
      found->second.name != kAdminName) {
    return absl::UnavailableError(
        "the registry has been unreachable for too long to know which tokens are revoked. Call "
        "another replica, or restore the connection.");
  }
  return found->second;
}

absl::StatusOr<v1::CreateTokenResponse> TokenManager::CreateToken(
    const Caller& caller, const v1::CreateTokenRequest& request) {
  if (!snapshot_.GetValue()->authentication_required) {
    return FailedPreconditionError(
        "this server has no authentication. Start it with --admin-token-file first.");
  }
  RETURN_IF_ERROR(CheckName("token", request.name()));
  if (request.role() == v1::ROLE_UNSPECIFIED || !v1::Role_IsValid(request.role())) {
    return InvalidArgumentError("the token has no role. Specify one: decide, train or admin.");
  }
  v1::CreateTokenResponse response;
  v1::Token& token = *response.mutable_token();
  token.set_name(request.name());
  token.set_role(request.role());
  token.set_creator(caller.name);
  *token.mutable_create_time() = GetCurrentTimestamp();
  RETURN_IF_ERROR(database_.RunWriteTransaction([&](Transaction& transaction) {
    if (token.name() == kAdminName || FindToken(transaction, token.name())) {
      return absl::AlreadyExistsError(absl::StrCat(
          "there is a token named ", QuoteText(token.name()), " already. Specify another name."));
    }
    const int64_t change =
        ChangeFeed::RecordChange(transaction, StoredToken::kChangeKind, token.name());
    response.set_secret(absl::StrCat(kSecretPrefix, change, "_", GenerateRandomId()));
    AddToken(transaction, {.token = token, .hash = ComputeSha256(response.secret())});
    RecordAuditEvent(transaction, caller.name, "CreateToken",
                     absl::StrCat(token.name(), " as ", FormatRole(token.role())));
    return absl::OkStatus();
  }));
  LogInfo("token_created", {{"token", token.name()}, {"by", caller.name}});
  changes_.PollChanges().IgnoreError();  // Return the secret even if the token is not active yet.
  // Waits for the other replicas to poll the change, for clients that do not retry.
  if (database_.is_shared()) std::this_thread::sleep_for(3 * ChangeFeed::kPollInterval);
  return response;
}

absl::StatusOr<v1::ListTokensResponse> TokenManager::ListTokens(
    const v1::ListTokensRequest& request) {
  ASSIGN_OR_RETURN(const int64_t size, GetPageSize(request));
  return database_.RunReadTransaction([&](Transaction& transaction) {
    return ListStoredTokens(transaction, request.page_token(), size);
  });
}

absl::StatusOr<v1::DeleteTokenResponse> TokenManager::DeleteToken(
    const Caller& caller, const v1::DeleteTokenRequest& request) {
  RETURN_IF_ERROR(CheckName("token", request.name()));
  if (request.name() == kAdminName) {
    return FailedPreconditionError(
        "the token \"admin\" comes from --admin-token-file. To revoke it, put another",
        " secret in that file.");
  }
  RETURN_IF_ERROR(database_.RunWriteTransaction([&](Transaction& transaction) {
    if (!FindToken(transaction, request.name())) {
      return NotFoundError("there is no token named ", QuoteText(request.name()),
                           ". List the tokens.");
    }
    EraseToken(transaction, request.name());
    RecordAuditEvent(transaction, caller.name, "DeleteToken", request.name());
    ChangeFeed::RecordChange(transaction, StoredToken::kChangeKind, request.name());
    return absl::OkStatus();
  }));
  LogInfo("token_deleted", {{"token", request.name()}, {"by", caller.name}});
  RETURN_IF_ERROR(changes_.PollChanges());
  return v1::DeleteTokenResponse();
}

absl::StatusOr<v1::ListAuditEventsResponse> TokenManager::ListAuditEvents(
    const v1::ListAuditEventsRequest& request) {
  ASSIGN_OR_RETURN(const Page page, Page::FromRequest(request));
  return database_.RunReadTransaction(
      [&](Transaction& transaction) { return server::ListAuditEvents(transaction, page); });
}

}  // namespace minrisk::server
