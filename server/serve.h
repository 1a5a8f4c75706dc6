#pragma once

#include "absl/status/status.h"
#include "server/options.h"

namespace minrisk::server {

// Serves until SIGTERM or SIGINT, then drains. Returns an error if startup fails. Call it once,
// before the process has any other thread. The registry is closed on return, but library threads
// keep running, so exit with std::quick_exit.
absl::Status RunServer(const ServerOptions& options);

}  // namespace minrisk::server
