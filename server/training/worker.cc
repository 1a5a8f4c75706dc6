#include "server/training/worker.h"

#include <malloc.h>

#include <optional>
#include <utility>

#include "core/training/train.h"
#include "server/base/errors.h"
#include "server/base/low_priority.h"
#include "server/base/resources.h"
#include "server/store/files.h"
#include "server/training/data_set_manager.h"
#include "server/training/evaluation_plan.h"
#include "server/training/job_memory.h"
#include "server/training/lease.h"

namespace minrisk::server {
namespace {

// A job that was interrupted this many times may be crashing the server.
constexpr int64_t kMaxAttempts = 3;

// Whether `status` is caused by the worker or storage, and not by the job.
bool IsInterruption(const absl::Status& status) {
  return absl::IsUnavailable(status) || status == LeaseLostError();
}

}  // namespace

Worker::Worker(Database& database, ModelRegistry& models, const PolicyRegistry& policies,
               JobNotifier& notifier)
    : database_(database),
      models_(models),
      policies_(policies),
      notifier_(notifier),
      thread_([this] { RunJobLoop(); }) {}

template <typename StorageOperation>
auto Worker::RetryStorageOperation(const StorageOperation& operation) -> decltype(operation()) {
  while (true) {
    auto result = operation();
    if (!absl::IsUnavailable(GetStatus(result)) || stop_.stop_requested()) return result;
    notifier_.WaitForChange(notifier_.change_count(), stop_.get_token());
  }
}

void Worker::RunJobLoop() {
  // If the registry is not shared, every lease is from a previous run of this server.
  const auto end_leases = [](Transaction& transaction) {
    JobRecords(transaction).ExpireAllLeases();
  };
  if (!database_.is_shared())
    database_.RunWriteTransaction(end_leases).IgnoreError();  // They expire anyway.
  while (!stop_.stop_requested()) {
    const int64_t seen_count = notifier_.change_count();
    if (CatchExceptions([&] { return RunNextJob(); }).value_or(false)) {
      malloc_trim(0);  // The next job's memory check uses the free memory.
    } else {
      notifier_.WaitForChange(seen_count, stop_.get_token());
    }
  }
}

absl::StatusOr<bool> Worker::RunNextJob() {
  // Reads first, so that an idle worker starts no write transaction.
  ASSIGN_OR_RETURN(const bool has_job, database_.RunReadTransaction([](Transaction& transaction) {
    return JobRecords(transaction).FindUnleasedJob().has_value();
  }));
  if (!has_job) return false;
  ASSIGN_OR_RETURN(const auto task, database_.RunWriteTransaction(StartNextJob));
  if (!task) return false;
  absl::Status status = CatchExceptions([&] { return RunJob(*task); });
  if (!status.ok() && !IsInterruption(status)) status = FinishJob(*task, status);
  if (!status.ok()) {
    RETURN_IF_ERROR(RetryStorageOperation([&] {
      return database_.RunWriteTransaction(
          [&](auto& transaction) { return RequeueJob(transaction, *task); });
    }));
  }
  EraseExpiredFiles(database_);
  return true;
}

absl::Status Worker::RunJob(const StartedJob& task) {
  if (task.attempts > kMaxAttempts) {
    return absl::AbortedError(absl::StrCat(
        "the job was interrupted ", kMaxAttempts,
        " times. The server may lack the memory or the disk for it: see its log, or send less."));
  }
  Lease lease(database_, task);
  notifier_.NotifyStateChange(task.record);
  JobMemoryWatchdog watchdog;
  const Progress::ProgressListener listener = [&](double fraction, absl::string_view stage) {
    YieldAtLowPriority();
    if (stop_.stop_requested()) return absl::UnavailableError("the worker is stopping");
    RETURN_IF_ERROR(watchdog.CheckPeriodically());
    return lease.ReportProgress(fraction, stage);
  };
  const Progress progress(listener, CheckJobMemory);
  const int64_t free_bytes = GetMemoryLimitBytes() - GetResidentBytes();
  // Training consumes the table, but an evaluation retains it in addition to each fold's copy.
  const int copy_count = std::holds_alternative<v1::TrainRequest>(task.request) ? 1 : 2;
  const auto read_table = [&] {
    return ReadDataSet(database_, task.data_set, free_bytes, copy_count,
                       progress.MakeSubrange(0, 0, "reading the rows"));
  };
  ASSIGN_OR_RETURN(Frame table, RetryStorageOperation(read_table));
  malloc_trim(0);  // Releases the buffers freed by column reallocation.
  return std::visit(
      [&](const auto& request) {
        return ExecuteRequest(task, request, std::move(table), progress);
      },
      task.request);
}

absl::Status Worker::ExecuteRequest(const StartedJob& task, const v1::TrainRequest& request,
                                    Frame table, const Progress& progress) {
  absl::StatusOr<v1::Model> model;
  RunInBackground([&] { model = TrainModel(std::move(table), request.options(), progress); });
  RETURN_IF_ERROR(model.status());
  const ModelRegistry::AddVersionRequest version{.model = request.model(),
                                                 .creator = task.record.creator(),
                                                 .method_name = "Train",
                                                 .promote = request.promote(),
                                                 .request_id = {}};
  v1::Job job;
  const auto end_job = [&](Transaction& transaction, const v1::Version& added,
                           const absl::Status& promotion) -> absl::Status {
    using JobResultOrError = absl::StatusOr<JobResult>;
    ASSIGN_OR_RETURN(job, EndLeasedJob(transaction, task,
                                       promotion.ok() ? JobResultOrError(added.number())
                                                      : JobResultOrError(promotion)));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(
      RetryStorageOperation([&] { return models_.AddVersion(version, *model, end_job); }).status());
  notifier_.NotifyStateChange(job);
  return absl::OkStatus();
}

absl::Status Worker::ExecuteRequest(const StartedJob& task, const v1::EvaluateRequest& request,
                                    const Frame& table, const Progress& progress) {
  ASSIGN_OR_RETURN(const auto plan, RetryStorageOperation([&] {
                     return EvaluationPlan::PreparePlan(request, models_.cache(), policies_);
                   }));
  absl::StatusOr<v1::Evaluation> evaluation;
  RunInBackground([&] {
    evaluation = request.has_logged() ? plan.RunOnDecisionLog(database_, progress)
                                      : plan.RunEvaluation(table, progress);
  });
  RETURN_IF_ERROR(evaluation.status());
  return FinishJob(task, JobResult(*std::move(evaluation)));
}

absl::Status Worker::FinishJob(const StartedJob& task, const absl::StatusOr<JobResult>& result) {
  const auto end_job = [&](Transaction& transaction) {
    return EndLeasedJob(transaction, task, result);
  };
  ASSIGN_OR_RETURN(const v1::Job job,
                   RetryStorageOperation([&] { return database_.RunWriteTransaction(end_job); }));
  notifier_.NotifyStateChange(job);
  return absl::OkStatus();
}

}  // namespace minrisk::server
