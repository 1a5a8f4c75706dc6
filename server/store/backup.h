// The commands `minrisk-server backup` and `restore`.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/store/reconciliation.h"

namespace minrisk::server {

// Writes a snapshot of the SQLite registry at `location`, which a server may be using, to `file`,
// with mode 0600. An existing `file` is replaced atomically.
absl::Status BackUpRegistry(const std::string& location, const std::string& file);

// Atomically replaces the SQLite registry at `location`, which no server may be using, with the
// backup `file`, reconciled with the registry at `previous_location`. If that is empty, the
// replaced file is used, unless it is absent or corrupt.
//
// On PostgreSQL `file` must be empty: `location` has been restored already, and is only reconciled.
absl::StatusOr<ReconciliationSummary> RestoreRegistry(const std::string& location,
                                                      const std::string& file,
                                                      const std::string& previous_location);

}  // namespace minrisk::server
