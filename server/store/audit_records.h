// The audit trail, which is append-only.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/strings/string_view.h"
#include "minrisk/v1/access.pb.h"
#include "server/store/database.h"
#include "server/store/page.h"

namespace minrisk::server {

// Records that the token `actor` called the method `action`. Pass the transaction of the audited
// operation, so that both commit atomically. `subject` must contain no applicant data.
void RecordAuditEvent(Transaction& transaction, absl::string_view actor, absl::string_view action,
                      absl::string_view subject);

// Overload for an operation that has no transaction. The caller must abort the operation on error.
absl::Status RecordAuditEvent(Database& database, absl::string_view actor, absl::string_view action,
                              absl::string_view subject);

// Used to copy events between registries. A record is a serialized AuditEvent.
void AppendAuditRecord(Transaction& transaction, absl::string_view record);
std::map<int64_t, std::string> ReadAuditRecords(Transaction& transaction, int64_t after_id,
                                                int64_t count);

v1::ListAuditEventsResponse ListAuditEvents(Transaction& transaction, const Page& page);

}  // namespace minrisk::server
