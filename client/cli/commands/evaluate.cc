#include <iostream>
#include <utility>

#include "client/cli/base/json.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/csv_upload.h"
#include "client/cli/commands/pinned_policy.h"
#include "client/cli/output/evaluation.h"
#include "core/base/status_macros.h"

namespace minrisk::cli {
namespace {

using ColumnKind = ColumnPlan::ColumnKind;

// Requires each of `names` that the file has. For training columns that are optional here.
template <typename Names>
absl::Status RequireIfPresent(const Names& names, ColumnKind kind, CsvUpload& upload) {
  for (const std::string& name : names) {
    if (upload.HasColumn(name)) RETURN_IF_ERROR(upload.RequireColumn(name, kind));
  }
  return absl::OkStatus();
}

// Plans the columns of `models` and `fields`, to be sent under those names. If a column is assigned
// two kinds, the later, less lossy one takes precedence.
absl::Status PlanModelColumns(const std::vector<v1::Model>& models,
                              std::span<const std::string> fields, CsvUpload& upload) {
  for (const v1::Model& model : models) {
    const v1::TrainOptions& train_options = model.training().options();
    RETURN_IF_ERROR(RequireIfPresent(train_options.audit(), ColumnKind::kInferred, upload));
    if (!train_options.weight().empty()) {
      RETURN_IF_ERROR(
          RequireIfPresent(std::span(&train_options.weight(), 1), ColumnKind::kNumeric, upload));
    }
    for (const v1::Feature& feature : model.features()) {
      RETURN_IF_ERROR(upload.RequireColumn(PlanFeature(model, feature)));
    }
  }
  for (const std::string& field : fields)
    RETURN_IF_ERROR(upload.RequireColumn(field, ColumnKind::kNumeric));
  for (const v1::Model& model : models) {
    const v1::TrainOptions& train_options = model.training().options();
    RETURN_IF_ERROR(RequireIfPresent(train_options.categorical(), ColumnKind::kText, upload));
    for (const v1::Feature& feature : model.features()) {
      if (!feature.has_number()) RETURN_IF_ERROR(upload.RequireColumn(PlanFeature(model, feature)));
    }
  }
  return absl::OkStatus();
}

// Replaces the column names in `options` with the names under which they are sent.
absl::Status AssignEvaluationRoles(CsvUpload& upload, v1::EvaluateOptions& options) {
  const auto assign_role = [&](std::string* name, ColumnKind kind) -> absl::Status {
    if (name->empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(*name, upload.IncludeColumn(*name, kind));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(assign_role(options.mutable_label(), ColumnKind::kText));
  RETURN_IF_ERROR(assign_role(options.mutable_weight(), ColumnKind::kNumeric));
  RETURN_IF_ERROR(assign_role(options.mutable_group(), ColumnKind::kText));
  RETURN_IF_ERROR(assign_role(options.mutable_time(), ColumnKind::kText));
  for (std::string& name : *options.mutable_audit())
    RETURN_IF_ERROR(assign_role(&name, ColumnKind::kInferred));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Evaluation> RunEvaluation(const Client& client,
                                             const EvaluateArguments& arguments) {
  v1::EvaluateRequest request;
  std::vector<v1::Model> models;
  const auto pin_version = [&](const std::string& model, std::string* reference) -> absl::Status {
    ASSIGN_OR_RETURN(const v1::Version version, client.GetVersion(model));
    *reference = FormatPinnedName(version);
    models.push_back(version.outline());
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(pin_version(arguments.model, request.mutable_model()));
  if (!arguments.against.empty()) {
    RETURN_IF_ERROR(pin_version(arguments.against, request.mutable_against()));
  }
  PinnedPolicy pinned;
  if (!arguments.policy.empty()) {
    ASSIGN_OR_RETURN(pinned,
                     PinnedPolicy::ResolveRevision(client, arguments.policy, models.front()));
    pinned.ApplyToRequest(request);
  }
  v1::EvaluateOptions& options = *request.mutable_options() = arguments.options;
  if (options.label().empty()) options.set_label(models.front().training().options().label());
  RETURN_IF_ERROR(SetPriors(arguments.priors, models.front(), *options.mutable_priors()));
  if (arguments.logged) {
    ASSIGN_OR_RETURN(*request.mutable_logged(), ParsePeriod(arguments.period));
    ASSIGN_OR_RETURN(const v1::Job queued, client.Evaluate(request));
    ASSIGN_OR_RETURN(const v1::Job job, AwaitJob(client, queued.id()));
    return job.evaluation();
  }

  std::vector<std::string> expected_columns = {options.label()};
  for (const v1::Feature& feature : models.front().features())
    expected_columns.push_back(feature.name());
  // The values of unreferenced columns are not uploaded.
  ASSIGN_OR_RETURN(CsvUpload upload,
                   CsvUpload::OpenFile(arguments.file, expected_columns, ColumnKind::kNameOnly));
  RETURN_IF_ERROR(PlanModelColumns(models, pinned.policy.fields(), upload));
  RETURN_IF_ERROR(AssignEvaluationRoles(upload, options));
  const auto submit_job = [&](const CsvUpload::UploadResult& uploaded) {
    request.set_data_set(uploaded.data_set);
    return client.Evaluate(request);
  };
  ASSIGN_OR_RETURN(const v1::Job job, std::move(upload).RunJob(client, submit_job));
  return job.evaluation();
}

absl::Status RunEvaluateCommand(const Client& client, const EvaluateArguments& arguments,
                                bool json) {
  ASSIGN_OR_RETURN(const v1::Evaluation evaluation, RunEvaluation(client, arguments));
  return json ? PrintJson(evaluation) : PrintEvaluation(evaluation, std::cout);
}

}  // namespace minrisk::cli
