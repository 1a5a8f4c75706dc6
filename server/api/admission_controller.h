#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "server/access/caller.h"
#include "server/api/method.h"
#include "server/base/memory_budget.h"

namespace minrisk::server {

class TokenManager;

// The request headers that determine admission. Empty if absent.
struct Credentials {
  absl::string_view authorization;
  absl::string_view origin;
};

// Decides, for every transport, whether to accept a call. Thread-safe and non-blocking.
class AdmissionController {
 public:
  AdmissionController(const TokenManager& tokens, MemoryBudget& memory)
      : tokens_(tokens), memory_(memory) {}

  // Returns the caller, Unauthenticated or PermissionDenied. Call it before parsing the request,
  // and again for each message of an inference stream.
  absl::StatusOr<Caller> AdmitCall(const ApiMethod& method, const Credentials& credentials) const;

  // Reserves memory to process a message of `bytes`. Hold it from before parsing until the response
  // is sent. Returns ResourceExhausted if `bytes` exceeds the method's limit or the free budget.
  absl::StatusOr<MemoryBudget::Reservation> ReserveMemory(const ApiMethod& method,
                                                          int64_t bytes) const;

 private:
  const TokenManager& tokens_;
  MemoryBudget& memory_;
};

}  // namespace minrisk::server
