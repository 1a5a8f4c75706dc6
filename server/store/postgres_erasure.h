// Removes PostgreSQL's own copies of payloads: the columns that can hold applicants' data.
//
// ANALYZE copies sampled values to pg_statistic, so payload columns have no statistics.
//
// A deleted row stays in its table's file until other rows happen to overwrite it, even after
// VACUUM. So a deletion schedules a VACUUM FULL in `table_rewrites`. There, first_xid and last_xid
// bound the transactions whose deleted rows may remain, and not_before limits the rewrite rate.
#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "server/store/connection.h"

namespace minrisk::server {

// The table that `sql` inserts into, updates or deletes from, if it has payload columns. The result
// has static lifetime.
std::optional<absl::string_view> FindWrittenPayloadTable(absl::string_view sql);

// Makes later statements of `transaction` fail with Aborted if they wait long for a lock, since
// other sessions' queries queue behind a request for an exclusive lock.
void LimitLockWait(Transaction& transaction);

// Disables and deletes the statistics of each payload column that has them enabled. Fails with
// Aborted if another session holds a lock on its table.
void DisablePayloadStatistics(Transaction& transaction);

// Records that `transaction` has deleted rows of `table`.
void ScheduleRewrite(Transaction& transaction, absl::string_view table);

// Rewrites at most one table that is due, and no larger than kMaxRewriteBytes. It changes the
// timeouts of `connection`, which must have no open transaction.
void RewriteScheduledTable(DatabaseConnection& connection);

}  // namespace minrisk::server
