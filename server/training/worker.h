#pragma once

#include <thread>

#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/frame/frame.h"
#include "minrisk/v1/training.pb.h"
#include "server/registry/model_registry.h"
#include "server/registry/policy_registry.h"
#include "server/store/database.h"
#include "server/training/job_notifier.h"
#include "server/training/job_states.h"

namespace minrisk::server {

// A thread that runs stored jobs one at a time, oldest first, concurrently with the workers of
// other replicas.
//
// A job ends in the transaction that stores its version, and only under its latest lease. It
// therefore creates one version, however many workers ran it.
class Worker {
 public:
  Worker(Database& database, ModelRegistry& models, const PolicyRegistry& policies,
         JobNotifier& notifier);
  ~Worker() { RequestStop(); }

  // Requeues the running job. Does not block.
  void RequestStop() { stop_.request_stop(); }

 private:
  void RunJobLoop();
  // False if there is no job.
  absl::StatusOr<bool> RunNextJob();

  // Each of these ends the job, unless it returns an error.
  absl::Status RunJob(const StartedJob& task);
  absl::Status ExecuteRequest(const StartedJob& task, const v1::TrainRequest& request, Frame table,
                              const Progress& progress);
  absl::Status ExecuteRequest(const StartedJob& task, const v1::EvaluateRequest& request,
                              const Frame& table, const Progress& progress);
  absl::Status FinishJob(const StartedJob& task, const absl::StatusOr<JobResult>& result);

  // Retries `operation` while storage is unavailable, until the worker is stopped.
  template <typename StorageOperation>
  auto RetryStorageOperation(const StorageOperation& operation) -> decltype(operation());

  Database& database_;
  ModelRegistry& models_;
  const PolicyRegistry& policies_;
  JobNotifier& notifier_;
  std::stop_source stop_;
  std::jthread thread_;
};

}  // namespace minrisk::server
