#include "client/cli/commands/csv_upload.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "client/cli/base/text.h"
#include "client/cli/commands/commands.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "proto/limits.h"

namespace minrisk::cli {
namespace {

std::atomic<bool> interrupted = false;

// Makes the first SIGINT set `interrupted`. A second one terminates the process.
void InstallInterruptHandler() {
  struct sigaction action = {};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
}

absl::StatusOr<v1::Job> AwaitOrCancelJob(const Client& client, int64_t job_id) {
  const std::jthread canceller([&](const std::stop_token& stop) {
    while (!interrupted && !stop.stop_requested()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    if (interrupted) client.CancelJob(job_id).IgnoreError();  // AwaitJob reports the outcome.
  });
  return AwaitJob(client, job_id);
}

// Rejects a file whose extrapolated size exceeds kMaxUploadBytes, given that its first `bytes_read`
// encode to `table_bytes`. The rest may encode more compactly, so its estimate is divided by
// kMargin.
absl::Status CheckUploadSize(const std::string& path, int64_t table_bytes, int64_t bytes_read) {
  constexpr double kMargin = 1.25;
  const auto encoded_bytes = static_cast<double>(table_bytes);
  const double expected = encoded_bytes * std::max(1.0, static_cast<double>(GetFileSize(path)) /
                                                            static_cast<double>(bytes_read));
  if (encoded_bytes + (expected - encoded_bytes) / kMargin <= kMaxUploadBytes)
    return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(path, ": its rows would take about ", static_cast<int64_t>(expected) >> 20,
                   " MiB, and an upload's limit is ", kMaxUploadBytes >> 20,
                   " MiB. Provide a sample of the rows, or fewer columns."));
}

}  // namespace

absl::StatusOr<CsvUpload> CsvUpload::OpenFile(const InputFile& file,
                                              std::span<const std::string> expected,
                                              ColumnKind default_kind) {
  CsvUpload upload;
  ASSIGN_OR_RETURN(upload.csv_, OpenCsv(file, expected));
  upload.file_ = file;
  for (const std::string& name : upload.csv_->header()) {
    upload.plans_.push_back({.name = name, .index = upload.plans_.size(), .kind = default_kind});
  }
  return upload;
}

std::string CsvUpload::ResolveColumnName(const std::string& name) const {
  const absl::StatusOr<size_t> index = csv_->FindColumn(name);
  return index.ok() ? plans_[*index].name : name;
}

absl::StatusOr<std::string> CsvUpload::AssignColumnKind(const std::string& name, ColumnKind kind) {
  ASSIGN_OR_RETURN(const size_t index, csv_->FindColumn(name));
  plans_[index].kind = kind;
  return plans_[index].name;
}

absl::Status CsvUpload::RequireColumn(const std::string& name, ColumnKind kind) {
  ASSIGN_OR_RETURN(const size_t index, csv_->FindColumn(name));
  ColumnPlan plan = plans_[index];
  plan.name = name;
  plan.kind = kind;
  return RequireColumn(std::move(plan));
}

absl::Status CsvUpload::RequireColumn(ColumnPlan plan) {
  ASSIGN_OR_RETURN(plan.index, csv_->FindColumn(plan.name));
  ColumnPlan& planned = plans_[plan.index];
  if (!required_indexes_.insert(plan.index).second && planned.name != plan.name) {
    return InvalidArgumentError(csv_->name(), ": one column matches both ", QuoteText(planned.name),
                                " and ", QuoteText(plan.name), ". Use a separate column for each.");
  }
  // If two versions read the column and only one has a unit, keep that unit.
  if (plan.scale.unit.empty() && !planned.scale.unit.empty()) plan.scale = planned.scale;
  planned = std::move(plan);
  return absl::OkStatus();
}

absl::StatusOr<std::string> CsvUpload::IncludeColumn(const std::string& name, ColumnKind kind) {
  ASSIGN_OR_RETURN(const size_t index, csv_->FindColumn(name));
  const ColumnKind planned = plans_[index].kind;
  return AssignColumnKind(
      name, planned == ColumnKind::kNumeric || planned == ColumnKind::kText ? planned : kind);
}

absl::StatusOr<v1::Job> CsvUpload::RunJob(
    const Client& client,
    absl::FunctionRef<absl::StatusOr<v1::Job>(const UploadResult&)> submit_job) && {
  const std::string file_name = csv_->name();
  const size_t unnamed_count =
      std::erase_if(plans_, [](const auto& plan) { return plan.name.empty(); });
  if (unnamed_count > 0) {
    PrintDiagnostic(absl::StrCat(file_name, ": leaving out ",
                                 FormatCount(static_cast<int64_t>(unnamed_count), "column"),
                                 " without a name."));
  }
  TableReader reader(std::move(csv_), plans_, file_.decimal_mark);
  ASSIGN_OR_RETURN(std::optional<v1::Table> first_chunk, reader.ReadChunk());
  if (!first_chunk) return InvalidArgumentError(file_name, ": there are no rows below the header.");
  int64_t table_bytes = 0;
  const auto read_chunk = [&]() -> absl::StatusOr<std::optional<v1::Table>> {
    ASSIGN_OR_RETURN(std::optional<v1::Table> chunk,
                     first_chunk ? std::exchange(first_chunk, std::nullopt) : reader.ReadChunk());
    if (!chunk) return chunk;
    table_bytes += static_cast<int64_t>(chunk->ByteSizeLong());
    RETURN_IF_ERROR(CheckUploadSize(file_.path, table_bytes, reader.bytes_read()));
    return chunk;
  };
  ASSIGN_OR_RETURN(const auto upload, client.UploadDataSet(read_chunk));
  // If the deletion fails, the upload still expires.
  const absl::Cleanup erase = [&] { client.DeleteDataSet(upload.data_set()).IgnoreError(); };
  PrintDiagnostic(
      absl::StrCat("Read ", FormatCount(upload.row_count(), "row"), " from ", file_name, "."));

  InstallInterruptHandler();
  ASSIGN_OR_RETURN(const v1::Job queued, submit_job({upload.data_set(), reader.units()}));
  absl::StatusOr<v1::Job> job = AwaitOrCancelJob(client, queued.id());
  if (!job.ok()) return reader.AddLineLocations(job.status());
  return job;
}

}  // namespace minrisk::cli
