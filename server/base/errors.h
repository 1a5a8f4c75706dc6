#pragma once

#include <exception>
#include <new>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace minrisk::server {

// These return an error whose message is the concatenation of `parts`.
template <typename... Parts>
absl::Status NotFoundError(const Parts&... parts) {
  return absl::NotFoundError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status FailedPreconditionError(const Parts&... parts) {
  return absl::FailedPreconditionError(absl::StrCat(parts...));
}

inline absl::Status GetStatus(const absl::Status& status) { return status; }

template <typename Value>
absl::Status GetStatus(const absl::StatusOr<Value>& result) {
  return result.status();
}

// Invokes `function` and returns its result as Status (for void) or StatusOr (for a value).
template <typename Function, typename... Arguments>
auto InvokeWithStatus(const Function& function, Arguments&... arguments) {
  using InvokeResult = decltype(function(arguments...));
  if constexpr (std::is_void_v<InvokeResult>) {
    function(arguments...);
    return absl::OkStatus();
  } else if constexpr (std::is_constructible_v<InvokeResult, absl::Status>) {
    return function(arguments...);
  } else {
    return absl::StatusOr<InvokeResult>(function(arguments...));
  }
}

// Like InvokeWithStatus, but converts an exception to an error status, so that it fails one call or
// job instead of terminating the server.
template <typename Function>
auto CatchExceptions(const Function& function) -> decltype(InvokeWithStatus(function)) {
  try {
    return InvokeWithStatus(function);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(
        "the server ran out of memory. Send less data, or increase the server's memory.");
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat("the server failed: ", error.what()));
  }
}

}  // namespace minrisk::server
