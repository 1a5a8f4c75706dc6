#pragma once

#include <string>

#include "server/store/connection.h"

namespace minrisk::server {

// Opens connections to the database at libpq's `url`. While a commit on one of them is unfinished
// after its timeout, writes on all of them fail with MakeUnavailableFailure. A statement that
// exceeds a lock_timeout, which is 0 unless the caller sets it, fails with Aborted.
ConnectionPool::ConnectionFactory MakePostgresConnectionFactory(const std::string& url);

}  // namespace minrisk::server
