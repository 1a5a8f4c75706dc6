#include "server/store/job_records.h"

#include <cmath>
#include <vector>

#include "server/store/schema.h"

namespace minrisk::server {
namespace {

constexpr double kProgressScale = 1e6;

}  // namespace

void JobRecords::PutJob(v1::Job& job) {
  if (job.id() == 0) job.set_id(IncrementSequence(transaction_, "jobs"));
  if (job.state() != v1::JOB_STATE_SUCCEEDED) job.clear_progress();  // Stored in `tasks`.
  job.clear_stage();
  v1::Job summary = job;
  if (summary.has_evaluation()) summary.mutable_evaluation()->Clear();
  transaction_.ExecuteStatement(
      "INSERT INTO jobs VALUES ($1, $2, $3, $4, $5, 0)"
      " ON CONFLICT (id) DO UPDATE SET failed_at = $3, summary = $4, record = $5",
      {job.id(), job.model(), job.has_error() ? job.end_time().seconds() : 0,
       Blob{summary.SerializeAsString()}, Blob{job.SerializeAsString()}});
}

std::optional<v1::Job> JobRecords::FindJob(int64_t id) const {
  const std::vector<ResultRow> rows =
      transaction_.ExecuteStatement("SELECT record FROM jobs WHERE id = $1", {id});
  if (rows.empty()) return std::nullopt;
  auto job = rows.front().message<v1::Job>(0);
  AddProgress(job);
  return job;
}

v1::ListJobsResponse JobRecords::ListJobs(const Page& page) const {
  std::vector<ResultRow> rows = transaction_.ExecuteStatement(
      "SELECT id, summary FROM jobs WHERE id < $1 ORDER BY id DESC LIMIT $2",
      {page.before_id, page.size + 1});
  v1::ListJobsResponse list;
  list.set_next_page_token(TruncateToPage(rows, page.size));
  for (const ResultRow& row : rows) AddProgress(*list.add_jobs() = row.message<v1::Job>(1));
  return list;
}

void JobRecords::AddProgress(v1::Job& job) const {
  if (job.state() != v1::JOB_STATE_RUNNING) return;
  for (const ResultRow& row : transaction_.ExecuteStatement(
           "SELECT progress, stage FROM tasks WHERE job = $1", {job.id()})) {
    job.set_progress(static_cast<double>(row.integer(0)) / kProgressScale);
    job.set_stage(row.text(1));
  }
}

void JobRecords::SetReadsLog(int64_t id) {
  transaction_.ExecuteStatement("UPDATE jobs SET on_log = 1 WHERE id = $1", {id});
}

bool JobRecords::ReadsLog(int64_t id) const {
  return transaction_.QueryInteger("SELECT on_log FROM jobs WHERE id = $1", {id}) == 1;
}

void JobRecords::DeleteFinishedJobs(absl::string_view model) {
  transaction_.ExecuteStatement(
      "DELETE FROM jobs WHERE model = $1 AND id NOT IN (SELECT job FROM tasks)", {model});
}

void JobRecords::DeleteFailedBefore(absl::Time time) {
  transaction_.ExecuteStatement("DELETE FROM jobs WHERE failed_at > 0 AND failed_at < $1",
                                {absl::ToUnixSeconds(time)});
}

void JobRecords::AddSpec(const JobSpec& spec) {
  const std::string request =
      std::visit([](const auto& message) { return message.SerializeAsString(); }, spec.request);
  transaction_.ExecuteStatement(
      "INSERT INTO tasks VALUES ($1, $2, 0, 0, 0, 0, '', $3, $4)",
      {spec.job, spec.data_set, int64_t{GetJobKind(spec.request)}, Blob{request}});
}

std::optional<JobSpec> JobRecords::FindSpec(int64_t job) const {
  const std::vector<ResultRow> rows = transaction_.ExecuteStatement(
      "SELECT data_set, attempts, lease, kind, request FROM tasks WHERE job = $1", {job});
  if (rows.empty()) return std::nullopt;
  const ResultRow& row = rows.front();
  return JobSpec{.job = job,
                 .data_set = row.text(0),
                 .attempts = row.integer(1),
                 .lease = row.integer(2),
                 .request = row.integer(3) == v1::JOB_KIND_TRAIN
                                ? JobRequest(row.message<v1::TrainRequest>(4))
                                : JobRequest(row.message<v1::EvaluateRequest>(4))};
}

std::optional<int64_t> JobRecords::FindJobUsingDataSet(absl::string_view data_set) const {
  return transaction_.QueryInteger("SELECT job FROM tasks WHERE data_set = $1 ORDER BY job",
                                   {data_set});
}

int64_t JobRecords::CountUnfinishedJobs() const {
  return transaction_.QueryInteger("SELECT COUNT(*) FROM tasks", {}).value_or(0);
}

std::vector<int64_t> JobRecords::ListUnfinishedJobs(absl::string_view model) const {
  std::vector<int64_t> ids;
  for (const ResultRow& row : transaction_.ExecuteStatement(
           "SELECT job FROM tasks JOIN jobs ON id = job WHERE model = $1 ORDER BY job", {model})) {
    ids.push_back(row.integer(0));
  }
  return ids;
}

void JobRecords::DeleteSpec(int64_t job) {
  transaction_.ExecuteStatement("DELETE FROM tasks WHERE job = $1", {job});
}

int64_t JobRecords::ComputeLeaseEnd(absl::Duration duration) const {
  return absl::ToUnixMillis(transaction_.GetCurrentTime() + duration);
}

std::optional<int64_t> JobRecords::FindUnleasedJob() const {
  return transaction_.QueryInteger(
      "SELECT job FROM tasks WHERE lease_end < $1 ORDER BY job LIMIT 1",
      {ComputeLeaseEnd(absl::ZeroDuration())});
}

void JobRecords::AcquireLease(int64_t job, absl::Duration duration) {
  transaction_.ExecuteStatement(
      "UPDATE tasks SET attempts = attempts + 1, lease = lease + 1, lease_end = $2, progress = 0,"
      " stage = '' WHERE job = $1",
      {job, ComputeLeaseEnd(duration)});
}

bool JobRecords::RenewLease(const JobSpec& spec, absl::Duration duration, double progress,
                            absl::string_view stage) {
  return transaction_.ExecuteUpdate(
             "UPDATE tasks SET lease_end = $3, progress = $4, stage = $5"
             " WHERE job = $1 AND lease = $2",
             {spec.job, spec.lease, ComputeLeaseEnd(duration),
              static_cast<int64_t>(std::ceil(progress * kProgressScale)), stage}) > 0;
}

bool JobRecords::ReleaseLease(const JobSpec& spec) {
  transaction_.ExecuteStatement("UPDATE tasks SET attempts = attempts - 1 WHERE job = $1",
                                {spec.job});
  return transaction_.ExecuteUpdate(
             "UPDATE tasks SET lease = lease + 1, lease_end = 0 WHERE job = $1 AND lease = $2",
             {spec.job, spec.lease}) > 0;
}

void JobRecords::ExpireAllLeases() {
  transaction_.ExecuteStatement("UPDATE tasks SET lease_end = 0", {});
}

}  // namespace minrisk::server
