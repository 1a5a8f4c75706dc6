#include "server/training/job_states.h"

#include <string>
#include <utility>

#include "server/base/errors.h"
#include "server/base/limits.h"
#include "server/base/names.h"
#include "server/base/protos.h"
#include "server/store/files.h"

namespace minrisk::server {
namespace {

absl::StatusOr<v1::Job> SetJobState(Transaction& transaction, int64_t id, v1::JobState state) {
  ASSIGN_OR_RETURN(v1::Job job, FindJob(transaction, id));
  job.set_state(state);
  JobRecords(transaction).PutJob(job);
  return job;
}

absl::string_view GetModelName(const JobRequest& request) {
  return std::visit(
      [](const auto& typed_request) {
        return VersionReference::ParseReference(typed_request.model()).name;
      },
      request);
}

}  // namespace

absl::StatusOr<v1::Job> FindJob(Transaction& transaction, int64_t id) {
  std::optional<v1::Job> job = JobRecords(transaction).FindJob(id);
  if (!job) return NotFoundError("there is no job ", id, ".");
  return *std::move(job);
}

absl::StatusOr<v1::Job> EnqueueJob(Transaction& transaction, JobSpec task,
                                   const std::string& creator) {
  JobRecords records(transaction);
  if (records.CountUnfinishedJobs() >= kMaxUnfinishedJobs) {
    return ResourceExhaustedError(
        kMaxUnfinishedJobs,
        " jobs are unfinished, which is the limit. Wait for one, or cancel one.");
  }
  v1::Job job;
  job.set_kind(GetJobKind(task.request));
  job.set_model(std::string(GetModelName(task.request)));
  job.set_state(v1::JOB_STATE_QUEUED);
  job.set_creator(creator);
  *job.mutable_create_time() = GetCurrentTimestamp();
  records.PutJob(job);
  task.job = job.id();
  records.AddSpec(task);
  return job;
}

absl::StatusOr<std::optional<StartedJob>> StartNextJob(Transaction& transaction) {
  JobRecords records(transaction);
  const std::optional<int64_t> id = records.FindUnleasedJob();
  if (!id) return std::nullopt;
  records.AcquireLease(*id, kLeaseDuration);
  ASSIGN_OR_RETURN(v1::Job job, SetJobState(transaction, *id, v1::JOB_STATE_RUNNING));
  return StartedJob{*records.FindSpec(*id), std::move(job)};
}

absl::Status RequeueJob(Transaction& transaction, const JobSpec& task) {
  if (!JobRecords(transaction).ReleaseLease(task)) return absl::OkStatus();
  return SetJobState(transaction, task.job, v1::JOB_STATE_QUEUED).status();
}

absl::StatusOr<v1::Job> EndJob(Transaction& transaction, int64_t id,
                               const absl::StatusOr<JobResult>& result) {
  JobRecords records(transaction);
  ASSIGN_OR_RETURN(v1::Job job, FindJob(transaction, id));
  const std::optional<JobSpec> task = records.FindSpec(id);
  if (!task) return job;
  if (result.ok()) {
    job.set_state(v1::JOB_STATE_SUCCEEDED);
    job.set_progress(1);
    if (const int64_t* version = std::get_if<int64_t>(&*result)) {
      job.set_version(*version);
    } else {
      *job.mutable_evaluation() = std::get<v1::Evaluation>(*result);
    }
  } else if (absl::IsCancelled(result.status())) {
    job.set_state(v1::JOB_STATE_CANCELLED);
  } else {
    job.set_state(v1::JOB_STATE_FAILED);
    *job.mutable_error() = ToErrorProto(result.status());
  }
  *job.mutable_end_time() = GetCurrentTimestamp();
  records.PutJob(job);
  records.DeleteSpec(id);
  FileRecords(transaction, task->data_set).ExtendExpiry();
  return job;
}

absl::StatusOr<v1::Job> EndLeasedJob(Transaction& transaction, const JobSpec& task,
                                     const absl::StatusOr<JobResult>& result) {
  const std::optional<JobSpec> stored = JobRecords(transaction).FindSpec(task.job);
  if (!stored || stored->lease != task.lease) return LeaseLostError();
  return EndJob(transaction, task.job, result);
}

}  // namespace minrisk::server
