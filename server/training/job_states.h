// A job's state transitions, each within the caller's transaction:
//
//   queued <-> running -> succeeded, failed or cancelled
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "minrisk/v1/training.pb.h"
#include "server/store/database.h"
#include "server/store/job_records.h"

namespace minrisk::server {

// How long a lease remains valid without renewal.
inline constexpr absl::Duration kLeaseDuration = absl::Seconds(8);

// A job's output: a version number or an evaluation.
using JobResult = std::variant<int64_t, v1::Evaluation>;

// A leased task with its job record.
struct StartedJob : JobSpec {
  v1::Job record;
};

inline bool HasEnded(const v1::Job& job) { return job.has_end_time(); }

// NotFoundError if there is no such job.
absl::StatusOr<v1::Job> FindJob(Transaction& transaction, int64_t id);

// Stores a job for `task`. ResourceExhausted if too many jobs are unfinished.
absl::StatusOr<v1::Job> EnqueueJob(Transaction& transaction, JobSpec task,
                                   const std::string& creator);

// Leases the oldest job that no worker holds, marks it as running, and counts the attempt.
absl::StatusOr<std::optional<StartedJob>> StartNextJob(Transaction& transaction);

// Reverts StartNextJob, including its attempt count. The job is queued again, unless it has ended
// or another worker holds its lease.
absl::Status RequeueJob(Transaction& transaction, const JobSpec& task);

// Ends a job with `result`; a Cancelled status cancels it. A job that has already ended is
// unchanged. Inline rows expire.
absl::StatusOr<v1::Job> EndJob(Transaction& transaction, int64_t id,
                               const absl::StatusOr<JobResult>& result);

// The error for a worker whose job has ended or is leased to another worker.
inline absl::Status LeaseLostError() { return absl::AbortedError("the worker has lost its lease"); }

// EndJob for a worker. LeaseLostError unless it holds the latest lease.
absl::StatusOr<v1::Job> EndLeasedJob(Transaction& transaction, const JobSpec& task,
                                     const absl::StatusOr<JobResult>& result);

}  // namespace minrisk::server
