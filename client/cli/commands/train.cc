#include <iostream>
#include <map>
#include <span>
#include <utility>

#include "client/cli/commands/commands.h"
#include "client/cli/commands/csv_upload.h"
#include "client/cli/commands/pinned_policy.h"
#include "client/cli/input/settings.h"
#include "client/cli/output/model_summary.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"

namespace minrisk::cli {
namespace {

using ColumnKind = ColumnPlan::ColumnKind;

// Sets the column roles in `options`, using the column names of the file's header.
absl::Status AssignTrainingRoles(const TrainArguments& arguments, CsvUpload& upload,
                                 v1::TrainOptions& options) {
  for (const std::string& name : arguments.audit) {
    ASSIGN_OR_RETURN(*options.add_audit(), upload.AssignColumnKind(name, ColumnKind::kInferred));
  }
  if (!arguments.no_label) {
    ASSIGN_OR_RETURN(*options.mutable_label(),
                     upload.AssignColumnKind(arguments.label, ColumnKind::kText));
  }
  if (!arguments.weight.empty()) {
    ASSIGN_OR_RETURN(*options.mutable_weight(),
                     upload.AssignColumnKind(arguments.weight, ColumnKind::kNumeric));
  }
  for (const std::string& name : arguments.categorical) {
    ASSIGN_OR_RETURN(*options.add_categorical(), upload.AssignColumnKind(name, ColumnKind::kText));
  }
  for (const std::string& name : arguments.text) {
    ASSIGN_OR_RETURN(*options.add_text(), upload.AssignColumnKind(name, ColumnKind::kText));
  }
  for (const std::string& name : arguments.ignore) {
    ASSIGN_OR_RETURN(*options.add_ignore(), upload.AssignColumnKind(name, ColumnKind::kNameOnly));
  }
  return absl::OkStatus();
}

template <typename Value>
void ResolveColumnKeys(const CsvUpload& upload,
                       google::protobuf::Map<std::string, Value>& by_column) {
  const std::map<std::string, Value> original(by_column.begin(), by_column.end());
  by_column.clear();
  for (const auto& [name, value] : original) by_column[upload.ResolveColumnName(name)] = value;
}

// Resolves the column names in `settings`, and plans categorical columns as text.
absl::Status AssignSettings(CsvUpload& upload, v1::Settings& settings) {
  ResolveColumnKeys(upload, *settings.mutable_monotone());
  ResolveColumnKeys(upload, *settings.mutable_widths());
  ResolveColumnKeys(upload, *settings.mutable_distribution());
  for (const auto& [name, distribution] : settings.distribution()) {
    if (distribution == v1::DISTRIBUTION_CATEGORICAL ||
        distribution == v1::DISTRIBUTION_BERNOULLI ||
        distribution == v1::DISTRIBUTION_MULTINOMIAL) {
      RETURN_IF_ERROR(upload.AssignColumnKind(name, ColumnKind::kText).status());
    }
  }
  return absl::OkStatus();
}

// If a column is assigned two kinds, the later one takes precedence.
absl::Status PlanColumns(const TrainArguments& arguments, std::span<const std::string> fields,
                         CsvUpload& upload, v1::TrainOptions& options) {
  // Must run first, so that every option uses the policy's names for these columns.
  for (const std::string& field : fields)
    RETURN_IF_ERROR(upload.RequireColumn(field, ColumnKind::kNumeric));
  if (options.has_settings()) RETURN_IF_ERROR(AssignSettings(upload, *options.mutable_settings()));
  RETURN_IF_ERROR(AssignTrainingRoles(arguments, upload, options));
  // The losses need the values of `fields` even if --ignore lists them.
  for (const std::string& field : fields) {
    RETURN_IF_ERROR(upload.IncludeColumn(field, ColumnKind::kNumeric).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<PinnedPolicy> ResolveTrainingPolicy(const Client& client, const std::string& name) {
  if (name.empty()) return PinnedPolicy();
  if (name == "zero_one") {
    return InvalidArgumentError(
        "--policy zero_one has no classes before there is a model. Provide a file such as ",
        R"({"class_weights": {"good": 1, "bad": 1}}.)");
  }
  return PinnedPolicy::ResolveRevision(client, name, {});
}

}  // namespace

absl::Status RunTrainCommand(const Client& client, const TrainArguments& arguments) {
  v1::TrainRequest request;
  request.set_model(arguments.model);
  request.set_promote(arguments.promote);
  v1::TrainOptions& options = *request.mutable_options();
  options.set_family(arguments.family);
  options.set_no_label(arguments.no_label);
  options.set_textbook(arguments.textbook);
  for (const std::string& setting : arguments.settings) {
    RETURN_IF_ERROR(ApplySetting(setting, *options.mutable_settings()));
  }
  ASSIGN_OR_RETURN(const PinnedPolicy pinned, ResolveTrainingPolicy(client, arguments.policy));
  if (!arguments.policy.empty()) *options.mutable_losses() = pinned.definition;

  const std::span<const std::string> expected_columns(&arguments.label, arguments.no_label ? 0 : 1);
  ASSIGN_OR_RETURN(CsvUpload upload,
                   CsvUpload::OpenFile(arguments.file, expected_columns, ColumnKind::kInferred));
  RETURN_IF_ERROR(PlanColumns(arguments, pinned.policy.fields(), upload, options));
  const auto submit_job = [&](const CsvUpload::UploadResult& uploaded) {
    request.set_data_set(uploaded.data_set);
    options.mutable_units()->insert(uploaded.units.begin(), uploaded.units.end());
    return client.Train(request);
  };
  ASSIGN_OR_RETURN(const v1::Job job, std::move(upload).RunJob(client, submit_job));
  ASSIGN_OR_RETURN(const v1::Version version,
                   client.GetVersion(FormatPinnedName(job.model(), job.version())));
  RETURN_IF_ERROR(PrintModelSummary(version.outline(), std::cerr));
  PrintStoredVersion(version);
  return absl::OkStatus();
}

}  // namespace minrisk::cli
