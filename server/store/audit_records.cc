#include "server/store/audit_records.h"

#include <string>
#include <vector>

#include "server/base/protos.h"
#include "server/store/schema.h"

namespace minrisk::server {

void RecordAuditEvent(Transaction& transaction, absl::string_view actor, absl::string_view action,
                      absl::string_view subject) {
  v1::AuditEvent event;
  *event.mutable_event_time() = GetCurrentTimestamp();
  event.set_actor(std::string(actor));
  event.set_action(std::string(action));
  event.set_subject(std::string(subject));
  AppendAuditRecord(transaction, event.SerializeAsString());
}

void AppendAuditRecord(Transaction& transaction, absl::string_view record) {
  transaction.ExecuteStatement("INSERT INTO audit_events VALUES ($1, $2)",
                               {IncrementSequence(transaction, "audit_events"), Blob{record}});
}

std::map<int64_t, std::string> ReadAuditRecords(Transaction& transaction, int64_t after_id,
                                                int64_t count) {
  std::map<int64_t, std::string> records;
  for (const ResultRow& row : transaction.ExecuteStatement(
           "SELECT id, record FROM audit_events WHERE id > $1 ORDER BY id LIMIT $2",
           {after_id, count})) {
    records[row.integer(0)] = row.text(1);
  }
  return records;
}

absl::Status RecordAuditEvent(Database& database, absl::string_view actor, absl::string_view action,
                              absl::string_view subject) {
  return database.RunWriteTransaction(
      [&](Transaction& transaction) { RecordAuditEvent(transaction, actor, action, subject); });
}

v1::ListAuditEventsResponse ListAuditEvents(Transaction& transaction, const Page& page) {
  std::vector<ResultRow> rows = transaction.ExecuteStatement(
      "SELECT id, record FROM audit_events WHERE id < $1 ORDER BY id DESC LIMIT $2",
      {page.before_id, page.size + 1});
  v1::ListAuditEventsResponse list;
  list.set_next_page_token(TruncateToPage(rows, page.size));
  for (const ResultRow& row : rows) *list.add_events() = row.message<v1::AuditEvent>(1);
  return list;
}

}  // namespace minrisk::server
