// The stored jobs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "minrisk/v1/training.pb.h"
#include "server/store/database.h"
#include "server/store/page.h"

namespace minrisk::server {

using JobRequest = std::variant<v1::TrainRequest, v1::EvaluateRequest>;

inline v1::JobKind GetJobKind(const JobRequest& request) {
  return std::holds_alternative<v1::TrainRequest>(request) ? v1::JOB_KIND_TRAIN
                                                           : v1::JOB_KIND_EVALUATE;
}

// The input and lease state of an unfinished job: a row of the table `tasks`.
struct JobSpec {
  int64_t job = 0;
  std::string data_set;  // The id of the file that contains the rows.
  // The number of starts without a graceful stop.
  int64_t attempts = 0;
  // The latest lease number. Only the worker that holds that lease may finish the job.
  int64_t lease = 0;
  JobRequest request;  // Without rows.
};

// The records of all jobs, within a transaction.
class JobRecords {
 public:
  explicit JobRecords(Transaction& transaction) : transaction_(transaction) {}

  // Inserts or updates `job`, and assigns the next id if its id is 0.
  void PutJob(v1::Job& job);
  std::optional<v1::Job> FindJob(int64_t id) const;
  // Returns the jobs with empty evaluations.
  v1::ListJobsResponse ListJobs(const Page& page) const;
  // Records that the job reads the decision log. The flag persists after DeleteSpec.
  void SetReadsLog(int64_t id);
  bool ReadsLog(int64_t id) const;
  void DeleteFinishedJobs(absl::string_view model);
  void DeleteFailedBefore(absl::Time time);

  void AddSpec(const JobSpec& spec);
  std::optional<JobSpec> FindSpec(int64_t job) const;
  int64_t CountUnfinishedJobs() const;
  std::vector<int64_t> ListUnfinishedJobs(absl::string_view model) const;
  // Returns the oldest unfinished job that reads `data_set`.
  std::optional<int64_t> FindJobUsingDataSet(absl::string_view data_set) const;
  void DeleteSpec(int64_t job);

  // Returns the oldest unfinished job with no lease or an expired one.
  std::optional<int64_t> FindUnleasedJob() const;
  // Starts a new lease of `duration` on `job`, and increments its attempt count.
  void AcquireLease(int64_t job, absl::Duration duration);
  // Also stores `progress` and `stage`. Returns false if `spec` has a newer lease or was deleted.
  bool RenewLease(const JobSpec& spec, absl::Duration duration, double progress,
                  absl::string_view stage);
  // Decrements the attempt count and ends the lease. Returns false as RenewLease does.
  bool ReleaseLease(const JobSpec& spec);
  void ExpireAllLeases();

 private:
  void AddProgress(v1::Job& job) const;
  int64_t ComputeLeaseEnd(absl::Duration duration) const;

  Transaction& transaction_;
};

}  // namespace minrisk::server
