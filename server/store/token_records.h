// The stored tokens.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "minrisk/v1/access.pb.h"
#include "server/store/database.h"

namespace minrisk::server {

struct StoredToken {
  // The kind of its changes in the change feed.
  static constexpr const char* kChangeKind = "token";

  v1::Token token;
  std::string hash;  // The SHA-256 of the secret.
};

void AddToken(Transaction& transaction, const StoredToken& stored);
std::optional<StoredToken> FindToken(Transaction& transaction, absl::string_view name);
std::vector<StoredToken> ReadAllTokens(Transaction& transaction);
void EraseToken(Transaction& transaction, absl::string_view name);

// Up to `count` tokens whose names sort after `after`.
v1::ListTokensResponse ListStoredTokens(Transaction& transaction, absl::string_view after,
                                        int64_t count);

}  // namespace minrisk::server
