#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Evaluates the expression, and returns its absl::Status unless that is OK.
#define RETURN_IF_ERROR(...) \
  MINRISK_RETURN_IF_ERROR(MINRISK_JOIN(macro_status_, __COUNTER__), __VA_ARGS__)

// Moves the value of an absl::StatusOr into `target`, which may be a declaration, or returns its
// error.
#define ASSIGN_OR_RETURN(target, ...) \
  MINRISK_ASSIGN_OR_RETURN(MINRISK_JOIN(macro_result_, __COUNTER__), target, __VA_ARGS__)

#define MINRISK_RETURN_IF_ERROR(status, ...)                              \
  do {                                                                    \
    if (absl::Status status = (__VA_ARGS__); !status.ok()) return status; \
  } while (false)

#define MINRISK_ASSIGN_OR_RETURN(result, target, ...)  \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)

#define MINRISK_JOIN(left, right) MINRISK_JOIN_TOKENS(left, right)
#define MINRISK_JOIN_TOKENS(left, right) left##right
