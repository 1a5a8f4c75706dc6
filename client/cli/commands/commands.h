// Command handlers. Results go to standard output; progress and warnings to standard error.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cli/base/versions.h"
#include "client/cli/input/priors.h"
#include "client/cli/input/table_reader.h"
#include "client/cpp/client.h"

namespace minrisk::cli {

struct TrainArguments {
  std::string model;
  InputFile file;
  std::string label;  // Empty with no_label.
  bool no_label = false;
  std::string family;
  std::string policy;  // For the family auto: as in ScoringArguments, or empty.
  std::string weight;
  std::vector<std::string> ignore;
  std::vector<std::string> categorical;
  std::vector<std::string> text;
  std::vector<std::string> audit;
  std::vector<std::string> settings;  // KEY=VALUE
  bool textbook = false;
  bool promote = false;
};
absl::Status RunTrainCommand(const Client& client, const TrainArguments& arguments);

struct ScoringArguments {
  std::string model;
  InputFile file;
  std::vector<std::string> keep;
  // For all commands but density:
  PriorArguments priors;
  // For predict and decide:
  bool score = false;
  bool novelty = false;
  // For decide:
  std::string policy;  // The name of a stored policy, or the path of a JSON file.
  bool reasons = false;
  bool unmonitored = false;
  std::vector<std::string> unfetched;
  std::string request_id;  // Empty to generate an id.
  // For explain:
  std::string class_name;
  std::string versus;
};
absl::Status RunPredictCommand(const Client& client, const ScoringArguments& arguments);
absl::Status RunDecideCommand(const Client& client, const ScoringArguments& arguments);
absl::Status RunExplainCommand(const Client& client, const ScoringArguments& arguments);
absl::Status RunDensityCommand(const Client& client, const ScoringArguments& arguments);

struct SampleArguments {
  std::string model;
  int64_t count = 10;
  uint64_t seed = 0;
  std::string class_name;  // If empty, classes are sampled from the priors.
};
absl::Status RunSampleCommand(const Client& client, const SampleArguments& arguments);

// Each bound is a date (00:00 UTC), an RFC 3339 timestamp, or empty.
struct PeriodArguments {
  std::string since;
  std::string until;
};

struct EvaluateArguments {
  std::string model;
  std::string against;
  InputFile file;
  bool logged = false;  // Use the decisions in `period` that have outcomes instead of `file`.
  PeriodArguments period;
  PriorArguments priors;
  std::string policy;           // As in ScoringArguments, or empty.
  v1::EvaluateOptions options;  // Column names match the file's case-insensitively.
};
absl::Status RunEvaluateCommand(const Client& client, const EvaluateArguments& arguments,
                                bool json);
// Writes an HTML report to `path`: "-" is standard output and "" is MODEL.html. `arguments.file` is
// optional. `plane` names the two features of the decision region plot, or is empty.
absl::Status RunReportCommand(const Client& client, const EvaluateArguments& arguments,
                              const std::vector<std::string>& plane, std::string path);

// Compares `file`, or the version's recent decisions if `file.path` is empty, with the training
// data.
absl::Status ShowDrift(const Client& client, const std::string& model, const InputFile& file,
                       int hours, bool json);

// Lists all models, or the versions of the model `name` if it is not empty.
absl::Status ListModels(const Client& client, const std::string& name, bool json);
absl::Status ShowModel(const Client& client, const std::string& model, bool json);
absl::Status ShowPoints(const Client& client, const std::string& model);
absl::Status ShowHistory(const Client& client, const std::string& model, bool json);
absl::Status PromoteVersion(const Client& client, const std::string& version,
                            const std::string& alias, bool force);
absl::Status RollBackAlias(const Client& client, const std::string& model, const std::string& alias,
                           bool force);
absl::Status ExportModel(const Client& client, const std::string& model);
absl::Status ImportModel(const Client& client, const std::string& model, const std::string& path);
// `target` is MODEL, MODEL@VERSION or MODEL@ALIAS.
absl::Status DeleteTarget(const Client& client, const std::string& target, bool force);

absl::Status PutPolicy(const Client& client, const std::string& name, const std::string& path,
                       bool force);
absl::Status ListPolicies(const Client& client, bool json);
absl::Status ShowPolicy(const Client& client, const std::string& policy, bool json);

absl::Status ListJobs(const Client& client, bool json);
absl::Status WatchJob(const Client& client, int64_t id);
absl::Status CancelJob(const Client& client, int64_t id);

// `retention` is a duration such as "400d", or empty to leave it unchanged.
absl::Status SetLogging(const Client& client, const std::string& model, bool enabled,
                        const std::string& retention, bool force);
absl::Status ShowLogging(const Client& client, const std::string& model);
absl::Status ListDecisions(const Client& client, const std::string& model,
                           const PeriodArguments& period, bool json);
absl::Status ShowDecision(const Client& client, const std::string& model, const std::string& id);
// If the logged and replayed responses differ, prints both and returns an error.
absl::Status ReplayDecision(const Client& client, const std::string& model, const std::string& id);
absl::Status EraseDecision(const Client& client, const std::string& model, const std::string& id);
// A row with an empty `label` cell withdraws its outcome if `withdraw` is set, else is skipped.
absl::Status ReportOutcomes(const Client& client, const std::string& model, const InputFile& file,
                            const std::string& label, bool withdraw);

// Prints only the secret to standard output. `role` is "decide", "train" or "admin".
absl::Status CreateToken(const Client& client, const std::string& name, const std::string& role);
absl::Status ListTokens(const Client& client, bool json);
absl::Status DeleteToken(const Client& client, const std::string& name);
absl::Status ListAuditEvents(const Client& client, bool json);

absl::Status CheckHealth(const Client& client);

// Helpers shared between commands.

absl::StatusOr<v1::LoggedRows> ParsePeriod(const PeriodArguments& period);

// Exports `version`. Returns an empty model if it contains training rows, which are never fetched.
absl::StatusOr<v1::Model> FetchParameters(const Client& client, const v1::Version& version);

// Prints that `version` is stored and either that it is live or the command to promote it.
void PrintStoredVersion(const v1::Version& version);

// Waits for a job to succeed, with a progress bar on a terminal.
absl::StatusOr<v1::Job> AwaitJob(const Client& client, int64_t id);

// Uploads `arguments.file`, if any, and waits for the evaluation job.
absl::StatusOr<v1::Evaluation> RunEvaluation(const Client& client,
                                             const EvaluateArguments& arguments);

}  // namespace minrisk::cli
