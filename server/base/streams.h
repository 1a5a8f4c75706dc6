// The transport-independent stream interfaces that the services use.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace minrisk::server {

// Blocks for the next message. Returns false at end of stream, or an error on disconnection.
template <typename Message>
using Source = absl::FunctionRef<absl::StatusOr<bool>(Message&)>;

// Sends a message. Returns an error if the caller disconnected.
template <typename Message>
using Sink = absl::FunctionRef<absl::Status(const Message&)>;

}  // namespace minrisk::server
