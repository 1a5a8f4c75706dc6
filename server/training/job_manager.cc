#include "server/training/job_manager.h"

#include <utility>
#include <vector>

#include "core/base/errors.h"
#include "core/training/train.h"
#include "server/base/names.h"
#include "server/base/protos.h"
#include "server/store/audit_records.h"
#include "server/store/files.h"
#include "server/training/data_set_manager.h"
#include "server/training/evaluation_plan.h"
#include "server/training/job_states.h"

namespace minrisk::server {
namespace {

// A job's error and its audit groups quote cells of the rows that it has read.
absl::Status CheckJobAccess(const Caller& caller, Transaction& transaction, int64_t job) {
  if (!JobRecords(transaction).ReadsLog(job)) return absl::OkStatus();
  return caller.RequireRole(v1::ROLE_ADMIN, "a job on the decision log");
}

// An error's message may quote cells of the rows that the job's creator sent.
void RedactError(const Caller& caller, v1::Job& job) {
  if (!job.has_error() || caller.role >= v1::ROLE_ADMIN || caller.name == job.creator()) return;
  job.mutable_error()->clear_field_violations();
  job.mutable_error()->set_message(absl::StrCat(
      "job ", job.id(), " failed. Its error message may quote cells, so reading it needs token ",
      QuoteText(job.creator()), " or the admin role."));
}

}  // namespace

template <typename Request>
absl::StatusOr<v1::Job> JobManager::SubmitJob(const Caller& caller, const RequestId& request_id,
                                              Request request) {
  if (request.data_case() == Request::DATA_NOT_SET) {
    return InvalidArgumentError(
        "the request has no data. Provide rows, or the data_set of an upload.");
  }
  const bool rows_inline = !request.has_data_set();  // No rows if it reads the log.
  FileWriter file(database_);
  if (request.has_rows()) RETURN_IF_ERROR(WriteTableChunk(file, request.rows()));
  request.clear_rows();
  JobSpec task;
  task.data_set = rows_inline ? file.id() : request.data_set();
  task.request = std::move(request);
  v1::Job job;
  bool queued = false;
  RETURN_IF_ERROR(database_.RunWriteTransaction([&](Transaction& transaction) {
    return request_id.RunRequestOnce(transaction, job, [&] {
      RETURN_IF_ERROR(rows_inline ? file.FinishFile(transaction)
                                  : TouchDataSet(transaction, task.data_set));
      if (rows_inline)
        FileRecords(transaction, file.id()).MarkExpired();  // Only the task holds it.
      ASSIGN_OR_RETURN(job, EnqueueJob(transaction, task, caller.name));
      const auto* evaluation = std::get_if<v1::EvaluateRequest>(&task.request);
      if (evaluation != nullptr && evaluation->has_logged()) {
        JobRecords(transaction).SetReadsLog(job.id());
        RecordAuditEvent(transaction, caller.name, "Evaluate",
                         evaluation->model() + " on its decision log");
      }
      queued = true;
      return absl::OkStatus();
    });
  }));
  if (queued) notifier_.NotifyStateChange(job);
  return job;
}

absl::StatusOr<v1::TrainResponse> JobManager::Train(const Caller& caller,
                                                    const v1::TrainRequest& request) {
  if (request.promote())
    RETURN_IF_ERROR(caller.RequireRole(v1::ROLE_ADMIN, "training with promote"));
  RETURN_IF_ERROR(CheckName("model", request.model()));
  RETURN_IF_ERROR(CheckTrainOptions(request.options()));
  v1::TrainResponse response;
  ASSIGN_OR_RETURN(*response.mutable_job(), SubmitJob(caller, RequestId(request), request));
  return response;
}

absl::StatusOr<v1::EvaluateResponse> JobManager::Evaluate(const Caller& caller,
                                                          const v1::EvaluateRequest& request) {
  if (request.has_logged()) {
    RETURN_IF_ERROR(caller.RequireRole(v1::ROLE_ADMIN, "evaluating on the decision log"));
  }
  const RequestId request_id(request);
  v1::EvaluateResponse response;
  // The referenced versions or policy may have been deleted since the first response.
  ASSIGN_OR_RETURN(const bool is_duplicate,
                   request_id.FindStoredResponse(database_, *response.mutable_job()));
  if (is_duplicate) return response;
  ASSIGN_OR_RETURN(const auto plan,
                   EvaluationPlan::PreparePlan(request, models_.cache(), policies_));
  ASSIGN_OR_RETURN(*response.mutable_job(),
                   SubmitJob(caller, request_id, plan.MakePinnedRequest()));
  return response;
}

absl::StatusOr<v1::GetJobResponse> JobManager::GetJob(const Caller& caller,
                                                      const v1::GetJobRequest& request) {
  v1::GetJobResponse response;
  ASSIGN_OR_RETURN(*response.mutable_job(), ReadJob(caller, request.id()));
  return response;
}

absl::StatusOr<v1::ListJobsResponse> JobManager::ListJobs(const Caller& caller,
                                                          const v1::ListJobsRequest& request) {
  ASSIGN_OR_RETURN(const Page page, Page::FromRequest(request));
  return database_.RunReadTransaction([&](Transaction& transaction) {
    v1::ListJobsResponse list = JobRecords(transaction).ListJobs(page);
    for (v1::Job& job : *list.mutable_jobs()) {
      if (!job.has_error()) continue;
      RedactError(caller, job);
      const absl::Status allowed = CheckJobAccess(caller, transaction, job.id());
      if (!allowed.ok()) *job.mutable_error() = ToErrorProto(allowed);
    }
    return list;
  });
}

absl::StatusOr<v1::CancelJobResponse> JobManager::CancelJob(const Caller& caller,
                                                            const v1::CancelJobRequest& request) {
  v1::CancelJobResponse response;
  v1::Job& job = *response.mutable_job();
  bool cancelled = false;
  RETURN_IF_ERROR(database_.RunWriteTransaction([&](Transaction& transaction) {
    RETURN_IF_ERROR(CheckJobAccess(caller, transaction, request.id()));
    cancelled = JobRecords(transaction).FindSpec(request.id()).has_value();
    ASSIGN_OR_RETURN(job, EndJob(transaction, request.id(), absl::CancelledError()));
    return absl::OkStatus();
  }));
  if (cancelled) notifier_.NotifyStateChange(job);
  RedactError(caller, job);
  EraseExpiredFiles(database_);
  return response;
}

absl::Status JobManager::WatchJob(const Caller& caller, const v1::WatchJobRequest& request,
                                  Sink<v1::WatchJobResponse> send,
                                  absl::FunctionRef<absl::Status()> check_caller) {
  v1::WatchJobResponse sent;
  while (!stop_.stop_requested()) {
    const int64_t seen_count = notifier_.change_count();
    ASSIGN_OR_RETURN(const v1::Job job, ReadJob(caller, request.id()));
    if (job.SerializeAsString() != sent.job().SerializeAsString()) {
      *sent.mutable_job() = job;
      RETURN_IF_ERROR(send(sent));
    }
    if (HasEnded(job)) return absl::OkStatus();
    notifier_.WaitForChange(seen_count, stop_.get_token());
    RETURN_IF_ERROR(check_caller());
  }
  return absl::UnavailableError(
      "the server is shutting down. The job is not lost: watch it again.");
}

absl::StatusOr<v1::DeleteModelResponse> JobManager::DeleteModel(
    const Caller& caller, const v1::DeleteModelRequest& request) {
  const absl::Status error = absl::AbortedError(
      absl::StrCat("the model ", QuoteText(request.model()),
                   " was deleted before the job ended. To create it again, start a new job."));
  std::vector<v1::Job> ended_jobs;
  RETURN_IF_ERROR(models_.DeleteModel(caller, request, [&](Transaction& transaction) {
    for (const int64_t id : JobRecords(transaction).ListUnfinishedJobs(request.model())) {
      ASSIGN_OR_RETURN(ended_jobs.emplace_back(), EndJob(transaction, id, error));
    }
    return absl::OkStatus();
  }));
  for (const v1::Job& job : ended_jobs) notifier_.NotifyStateChange(job);
  return v1::DeleteModelResponse();
}

absl::StatusOr<v1::Job> JobManager::ReadJob(const Caller& caller, int64_t id) {
  const auto find = [&](Transaction& transaction) -> absl::StatusOr<v1::Job> {
    RETURN_IF_ERROR(CheckJobAccess(caller, transaction, id));
    return FindJob(transaction, id);
  };
  ASSIGN_OR_RETURN(v1::Job job, database_.RunReadTransaction(find));
  if (HasEnded(job)) RETURN_IF_ERROR(models_.cache().SyncModel(job.model()));
  RedactError(caller, job);
  return job;
}

}  // namespace minrisk::server
