#pragma once

#include <cstdint>
#include <stop_token>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "minrisk/v1/training.pb.h"
#include "server/access/caller.h"
#include "server/base/streams.h"
#include "server/registry/model_registry.h"
#include "server/registry/policy_registry.h"
#include "server/registry/request_id.h"
#include "server/store/database.h"
#include "server/training/job_notifier.h"

namespace minrisk::server {

// The client-facing job queue. All state is in storage, so any replica can serve requests for a job
// that any Worker runs. Thread-safe.
class JobManager {
 public:
  JobManager(Database& database, ModelRegistry& models, const PolicyRegistry& policies,
             JobNotifier& notifier)
      : database_(database), models_(models), policies_(policies), notifier_(notifier) {}

  // Ends every watch with MakeUnavailableFailure. Does not block.
  void RequestStop() { stop_.request_stop(); }

  // The RPCs of v1::TrainingService.
  absl::StatusOr<v1::TrainResponse> Train(const Caller& caller, const v1::TrainRequest& request);
  absl::StatusOr<v1::EvaluateResponse> Evaluate(const Caller& caller,
                                                const v1::EvaluateRequest& request);
  absl::StatusOr<v1::GetJobResponse> GetJob(const Caller& caller, const v1::GetJobRequest& request);
  absl::StatusOr<v1::ListJobsResponse> ListJobs(const Caller& caller,
                                                const v1::ListJobsRequest& request);
  absl::StatusOr<v1::CancelJobResponse> CancelJob(const Caller& caller,
                                                  const v1::CancelJobRequest& request);
  // `check_caller` fails once the call is canceled.
  absl::Status WatchJob(const Caller& caller, const v1::WatchJobRequest& request,
                        Sink<v1::WatchJobResponse> send,
                        absl::FunctionRef<absl::Status()> check_caller);

  // The RPC of v1::RegistryService. It also fails the model's unfinished jobs, since a training job
  // would otherwise recreate the model.
  absl::StatusOr<v1::DeleteModelResponse> DeleteModel(const Caller& caller,
                                                      const v1::DeleteModelRequest& request);

 private:
  template <typename Request>
  absl::StatusOr<v1::Job> SubmitJob(const Caller& caller, const RequestId& request_id,
                                    Request request);

  // If the job has ended, syncs the model so that this replica serves the new version.
  absl::StatusOr<v1::Job> ReadJob(const Caller& caller, int64_t id);

  Database& database_;
  ModelRegistry& models_;
  const PolicyRegistry& policies_;
  JobNotifier& notifier_;
  std::stop_source stop_;
};

}  // namespace minrisk::server
