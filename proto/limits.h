// The API's limits that a client can check before it sends anything.
#pragma once

#include <cstdint>

namespace minrisk {

inline constexpr int64_t kMaxUploadBytes = int64_t{2048} << 20;  // Of its parts' encoded tables.
inline constexpr int64_t kMaxImportBytes = int64_t{1024} << 20;

}  // namespace minrisk
