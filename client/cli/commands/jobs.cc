#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "client/cli/base/json.h"
#include "client/cli/base/text.h"
#include "client/cli/commands/commands.h"
#include "client/cli/output/evaluation.h"
#include "client/cli/output/table_writer.h"
#include "core/base/status_macros.h"

namespace minrisk::cli {
namespace {

constexpr absl::string_view kClearLine = "\r\x1b[K";

std::string FormatJobState(const v1::Job& job) {
  return FormatEnumName(v1::JobState_descriptor(), job.state());
}

void DrawProgress(const v1::Job& job) {
  constexpr int kBarWidth = 24;
  const double fraction = std::clamp(job.progress(), 0.0, 1.0);
  std::string bar(static_cast<size_t>(fraction * kBarWidth), '#');
  bar.resize(kBarWidth, '-');
  const std::string stage = job.stage().empty() ? FormatJobState(job) : job.stage();
  // `stage` is truncated because a wrapped line cannot be redrawn.
  std::cerr << absl::StrCat(kClearLine, "job ", job.id(), " [", bar, "] ",
                            static_cast<int>(100 * fraction), "% ",
                            EscapeForTerminal(stage.substr(0, 36)));
}

}  // namespace

absl::StatusOr<v1::Job> AwaitJob(const Client& client, int64_t id) {
  const bool is_terminal = isatty(STDERR_FILENO) == 1;
  if (!is_terminal) PrintDiagnostic(absl::StrCat("Waiting for job ", id, "."));
  absl::StatusOr<v1::Job> job = client.WatchJob(id, [&](const v1::Job& change) {
    if (is_terminal) DrawProgress(change);
  });
  if (is_terminal) std::cerr << kClearLine;
  return job;
}

absl::Status ListJobs(const Client& client, bool json) {
  ASSIGN_OR_RETURN(const auto list, client.ListJobs());
  if (json) return PrintJson(list);
  TableWriter table({"job", "kind", "model", "state", "progress", "created", "version", "error"});
  for (const v1::Job& job : list.jobs()) {
    table.AddInteger(job.id()).AddText(FormatEnumName(v1::JobKind_descriptor(), job.kind()));
    table.AddText(job.model()).AddText(FormatJobState(job)).AddNumber(job.progress());
    table.AddText(FormatTime(job.create_time()));
    table.AddText(job.has_version() ? absl::StrCat(job.version()) : "")
        .AddText(job.error().message());
  }
  return table.FlushBuffer();
}

absl::Status WatchJob(const Client& client, int64_t id) {
  ASSIGN_OR_RETURN(const v1::Job job, AwaitJob(client, id));
  if (job.has_evaluation()) return PrintEvaluation(job.evaluation(), std::cout);
  ASSIGN_OR_RETURN(const v1::Version version,
                   client.GetVersion(FormatPinnedName(job.model(), job.version())));
  PrintStoredVersion(version);
  return absl::OkStatus();
}

absl::Status CancelJob(const Client& client, int64_t id) {
  ASSIGN_OR_RETURN(const v1::Job job, client.CancelJob(id));
  PrintDiagnostic(
      absl::StrCat("Job ", id, ": ",
                   job.state() == v1::JOB_STATE_RUNNING ? "stopping" : FormatJobState(job), "."));
  return absl::OkStatus();
}

}  // namespace minrisk::cli
