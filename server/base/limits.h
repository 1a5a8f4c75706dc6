// The server's documented limits. docs/api.md lists them.
#pragma once

#include <chrono>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "proto/limits.h"

namespace minrisk::server {

inline constexpr int64_t kMebibyte = int64_t{1} << 20;

inline constexpr int64_t kMaxMessageBytes = 64 * kMebibyte;
inline constexpr int64_t kMaxSmallMessageBytes = 4 * kMebibyte;  // For calls without a table.
inline constexpr int64_t kMaxModelBytes = 256 * kMebibyte;
inline constexpr int64_t kMaxPolicyBytes = kMebibyte;
// A page of versions or policies ends at this size, to fit a client's default message size limit.
inline constexpr int64_t kTargetPageBytes = kMebibyte;
inline constexpr int64_t kMaxResponseCells = 8'000'000;
inline constexpr int64_t kMaxUnfinishedJobs = 100;
inline constexpr int64_t kMaxQueuedCalls = 1024;
inline constexpr int64_t kMaxLoggedCallRows = 100'000;
inline constexpr int64_t kMaxLoggedCallBytes = 64 * kMebibyte;  // Also for all pending calls.
inline constexpr int64_t kMaxPendingLogCalls = 4096;
inline constexpr int64_t kMaxOutcomesPerCall = 10'000;
inline constexpr int kMaxCallsPerConnection = 1024;
inline constexpr int kMaxManagementThreads = 256;
inline constexpr int kMaxReflectionStreams = 32;
inline constexpr int kMaxHttpConnections = 4096;
inline constexpr int kMaxHeaderBytes = 16 << 10;
// How long a client may stall an HTTP request or response, or delay a gRPC ping acknowledgement.
inline constexpr int kStallTimeoutSeconds = 75;
// How long a replica that is disconnected from a shared registry accepts its cached tokens.
inline constexpr std::chrono::hours kMaxTokenStaleness(1);

// Returns a ResourceExhausted error whose message is the concatenation of `parts`.
template <typename... Parts>
absl::Status ResourceExhaustedError(const Parts&... parts) {
  return absl::ResourceExhaustedError(absl::StrCat(parts...));
}

}  // namespace minrisk::server
