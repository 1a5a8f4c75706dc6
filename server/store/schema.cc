#include "server/store/schema.h"

#include <array>
#include <span>
#include <string>

#include "absl/strings/str_split.h"
#include "server/base/errors.h"

namespace minrisk::server {
namespace {

// A column named `record` holds the message of minrisk.v1 that its table is named for. Times
// are in seconds since 1970, unless stated. A semicolon ends a statement, even in a comment.
constexpr absl::string_view kSchema1 = R"sql(
  CREATE TABLE sequences (name TEXT PRIMARY KEY, last BIGINT NOT NULL);

  -- The latest change of each thing that replicas keep in memory.
  CREATE TABLE changes (
    kind TEXT NOT NULL, name TEXT NOT NULL, number BIGINT NOT NULL, PRIMARY KEY (kind, name));
  CREATE INDEX changes_by_number ON changes (number);

  -- hash is the SHA-256 of the secret.
  CREATE TABLE tokens (name TEXT PRIMARY KEY, hash TEXT NOT NULL, record BLOB NOT NULL);
  CREATE TABLE audit_events (id BIGINT PRIMARY KEY, record BLOB NOT NULL);

  -- id is the SHA-256 of a request_id.
  CREATE TABLE requests (
    id TEXT PRIMARY KEY, expires BIGINT NOT NULL, fingerprint TEXT NOT NULL,
    response BLOB NOT NULL);
  CREATE INDEX requests_by_expiry ON requests (expires);

  -- Uploads and models. expires is 0 once a file is discarded.
  CREATE TABLE files (id TEXT PRIMARY KEY, expires BIGINT NOT NULL);
  CREATE INDEX files_by_expiry ON files (expires);
  CREATE TABLE chunks (
    file TEXT NOT NULL REFERENCES files, position BIGINT NOT NULL, bytes BLOB NOT NULL,
    PRIMARY KEY (file, position));

  CREATE TABLE versions (
    model TEXT NOT NULL, number BIGINT NOT NULL, file TEXT NOT NULL, record BLOB NOT NULL,
    PRIMARY KEY (model, number));
  CREATE TABLE aliases (
    model TEXT NOT NULL, alias TEXT NOT NULL, number BIGINT NOT NULL,
    PRIMARY KEY (model, alias),
    FOREIGN KEY (model, number) REFERENCES versions ON DELETE CASCADE);
  -- undo_to is where a rollback of the move would go, or 0 if it cannot be undone any more.
  CREATE TABLE alias_moves (
    model TEXT NOT NULL, id BIGINT NOT NULL, alias TEXT NOT NULL, undo_to BIGINT NOT NULL,
    record BLOB NOT NULL,
    PRIMARY KEY (model, id));

  -- hour counts from 1970. counts is a Numbers message.
  CREATE TABLE drift_counts (
    model TEXT NOT NULL, number BIGINT NOT NULL, hour BIGINT NOT NULL, writer TEXT NOT NULL,
    row_count BIGINT NOT NULL, counts BLOB NOT NULL,
    PRIMARY KEY (model, number, hour, writer),
    FOREIGN KEY (model, number) REFERENCES versions ON DELETE CASCADE);
  CREATE INDEX drift_counts_by_hour ON drift_counts (hour);

  CREATE TABLE policy_revisions (
    name TEXT NOT NULL, revision BIGINT NOT NULL, record BLOB NOT NULL,
    PRIMARY KEY (name, revision));

  -- See decision_records.h. decided_at and past_horizon are in microseconds.
  CREATE TABLE log_settings (
    model TEXT PRIMARY KEY, enabled BIGINT NOT NULL, retention BIGINT NOT NULL,
    past_horizon BIGINT NOT NULL);
  CREATE TABLE decisions (
    model TEXT NOT NULL, request_id TEXT NOT NULL, position BIGINT NOT NULL,
    decided_at BIGINT NOT NULL, version BIGINT NOT NULL, caller TEXT NOT NULL,
    outcome TEXT NOT NULL, request BLOB NOT NULL, response BLOB NOT NULL,
    PRIMARY KEY (model, request_id, position),
    FOREIGN KEY (model, version) REFERENCES versions);
  CREATE INDEX decisions_by_time ON decisions (model, decided_at, request_id, position);
  CREATE INDEX decisions_by_version ON decisions (model, version);

  -- failed_at is 0 unless it failed. summary is the record as it is listed. on_log is 1 if it
  -- reads the decision log.
  CREATE TABLE jobs (
    id BIGINT PRIMARY KEY, model TEXT NOT NULL, failed_at BIGINT NOT NULL, summary BLOB NOT NULL,
    record BLOB NOT NULL, on_log BIGINT NOT NULL);
  CREATE INDEX jobs_by_failure ON jobs (failed_at);
  -- What the jobs that have not ended are to do. lease_end is in milliseconds, and progress in
  -- millionths.
  CREATE TABLE tasks (
    job BIGINT PRIMARY KEY REFERENCES jobs, data_set TEXT NOT NULL REFERENCES files,
    attempts BIGINT NOT NULL, lease BIGINT NOT NULL, lease_end BIGINT NOT NULL,
    progress BIGINT NOT NULL, stage TEXT NOT NULL, kind BIGINT NOT NULL, request BLOB NOT NULL)
)sql";

constexpr absl::string_view kSchema2 = R"sql(
  -- The files that are still being written. The writer renews lease_end.
  CREATE TABLE partial_files (
    file TEXT PRIMARY KEY REFERENCES files ON DELETE CASCADE, lease_end BIGINT NOT NULL);

  -- See policy_use_records.h.
  CREATE TABLE policy_uses (
    policy TEXT NOT NULL, model TEXT NOT NULL, pinned_revision BIGINT NOT NULL,
    source_hash TEXT NOT NULL, used_at BIGINT NOT NULL,
    PRIMARY KEY (policy, model, pinned_revision, source_hash));

  -- See postgres_erasure.h. Empty on SQLite.
  CREATE TABLE table_rewrites (
    name TEXT PRIMARY KEY, first_xid BIGINT NOT NULL, last_xid BIGINT NOT NULL,
    not_before BIGINT NOT NULL);

  -- See decision_records.h.
  ALTER TABLE log_settings ADD COLUMN enabled_retention BIGINT NOT NULL DEFAULT 0;

  -- See replica_barrier.h. lease_end is in milliseconds. Empty on SQLite.
  CREATE TABLE replicas (
    id TEXT PRIMARY KEY, change_number BIGINT NOT NULL, lease_end BIGINT NOT NULL);

  -- See drift_records.h. hour is that of the latest update.
  CREATE TABLE pending_drift_counts (
    model TEXT NOT NULL, number BIGINT NOT NULL, caller TEXT NOT NULL, hour BIGINT NOT NULL,
    counts BLOB NOT NULL,
    PRIMARY KEY (model, number, caller),
    FOREIGN KEY (model, number) REFERENCES versions ON DELETE CASCADE)
)sql";

// kMigrations[i] upgrades schema version i to i + 1. A released migration never changes. Replicas
// of the previous release keep running during an upgrade, so a migration only adds tables, indexes
// and columns with defaults, and each statement must finish within kStorageTimeout.
constexpr std::array kMigrations = {kSchema1, kSchema2};
constexpr int64_t kSchemaVersion = std::ssize(kMigrations);

}  // namespace

absl::Status PrepareSchema(Transaction& transaction) {
  transaction.ExecuteStatement(
      "CREATE TABLE IF NOT EXISTS minrisk_schema (version BIGINT NOT NULL)", {});
  const int64_t version =
      transaction.QueryInteger("SELECT version FROM minrisk_schema", {}).value_or(0);
  if (version == kSchemaVersion) return absl::OkStatus();
  if (version < 0) throw CorruptRecordError();
  if (version > kSchemaVersion) {
    return FailedPreconditionError("it has schema version ", version,
                                   ", but this server reads versions up to ", kSchemaVersion,
                                   ". Upgrade minrisk-server.");
  }
  for (const absl::string_view migration : std::span(kMigrations).subspan(version)) {
    for (const absl::string_view statement :
         absl::StrSplit(migration, ';', absl::SkipWhitespace())) {
      transaction.ExecuteStatement(std::string(statement), {});
    }
  }
  transaction.ExecuteStatement(version == 0 ? "INSERT INTO minrisk_schema VALUES ($1)"
                                            : "UPDATE minrisk_schema SET version = $1",
                               {kSchemaVersion});
  return absl::OkStatus();
}

int64_t IncrementSequence(Transaction& transaction, absl::string_view name) {
  return transaction
      .ExecuteStatement(
          "INSERT INTO sequences VALUES ($1, 1)"
          " ON CONFLICT (name) DO UPDATE SET last = sequences.last + 1 RETURNING last",
          {name})
      .front()
      .integer(0);
}

}  // namespace minrisk::server
