// The predict, decide, explain and density commands.
#include <algorithm>
#include <utility>

#include "client/cli/base/text.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/pinned_policy.h"
#include "client/cli/commands/result_columns.h"
#include "client/cli/commands/score_file.h"
#include "client/cpp/request_id.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"

namespace minrisk::cli {
namespace {

// Pins `request` to `version` and sets its priors.
template <typename Request>
absl::Status SetModelAndPriors(const ScoringArguments& arguments, const v1::Version& version,
                               Request& request) {
  request.set_model(FormatPinnedName(version));
  return SetPriors(arguments.priors, version.outline(), *request.mutable_priors());
}

BatchRequestSpec MakeBatchRequestSpec(const v1::Model& model) {
  BatchRequestSpec spec;
  spec.model = &model;
  spec.features.assign(model.features().begin(), model.features().end());
  return spec;
}

// Removes the features of the source `name` from `spec`.
absl::Status ExcludeSourceFeatures(const Policy& policy, const std::string& name,
                                   BatchRequestSpec& spec) {
  std::vector<std::string> source_names;
  for (const v1::Source& source : policy.sources()) {
    if (source_names.emplace_back(source.name()) != name) continue;
    std::erase_if(spec.features, [&](const v1::Feature& feature) {
      return std::ranges::contains(source.features(), feature.name());
    });
    return absl::OkStatus();
  }
  return InvalidArgumentError("--unfetched: the policy has no source ", QuoteText(name), ".",
                              source_names.empty()
                                  ? " List it under \"sources\"."
                                  : absl::StrCat(" Choose from ", QuoteTexts(source_names), "."));
}

template <typename Response>
absl::Status CheckOptionalColumns(const ScoringArguments& arguments, const Response& response) {
  if (arguments.score && response.scores().empty()) {
    return absl::FailedPreconditionError("--score: this version has no points scale.");
  }
  if (arguments.novelty && response.novelties().empty()) {
    return absl::FailedPreconditionError(
        "--novelty: this version has no novelty model to score rows with.");
  }
  return absl::OkStatus();
}

void WarnAboutUnusedReasons(const Policy& policy, const v1::Model& model) {
  std::vector<std::string> features;
  for (const v1::Feature& feature : model.features()) features.push_back(feature.name());
  for (const std::string& name : policy.ListUnmatchedWordings(features)) {
    PrintDiagnostic(absl::StrCat("The policy defines a reason for ", QuoteText(name),
                                 ", which this version does not use.",
                                 FormatSpellingHint(name, features)));
  }
}

// Returns a request for one row in which every value is missing.
template <typename Request>
Request MakeEmptyRowRequest(const v1::Version& version) {
  Request request;
  request.set_model(FormatPinnedName(version));
  auto& row = *request.mutable_row()->mutable_fields();
  for (const v1::Feature& feature : version.outline().features()) {
    row[feature.name()].set_null_value(google::protobuf::NULL_VALUE);
  }
  return request;
}

// Runs CheckOptionalColumns before any decision is logged. Without a training summary, the metadata
// does not indicate whether `version` has a novelty model, so this makes a prediction.
absl::Status CheckOptionalColumnsBeforeLogging(const Client& client,
                                               const ScoringArguments& arguments,
                                               const v1::Version& version) {
  if ((!arguments.score || version.outline().has_points()) &&
      (!arguments.novelty || version.outline().has_training())) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const v1::PredictResponse prediction,
                   client.Predict(MakeEmptyRowRequest<v1::PredictRequest>(version)));
  v1::PredictBatchResponse batch;
  if (prediction.has_score()) batch.add_scores(prediction.score());
  if (prediction.has_novelty()) batch.add_novelties(prediction.novelty());
  return CheckOptionalColumns(arguments, batch);
}

// The metadata has no component counts, so they are read from the explanation of an empty row.
absl::StatusOr<std::vector<std::string>> FetchComponentLabels(const Client& client,
                                                              const v1::Version& version) {
  ASSIGN_OR_RETURN(const v1::ExplainResponse response,
                   client.Explain(MakeEmptyRowRequest<v1::ExplainRequest>(version)));
  std::vector<std::string> labels;
  for (const v1::Responsibilities& mixture : response.explanation().responsibilities()) {
    for (int component = 1; component <= mixture.shares_size(); ++component) {
      labels.push_back(absl::StrCat(mixture.class_name(), "_", component));
    }
  }
  return labels;
}

}  // namespace

absl::Status RunPredictCommand(const Client& client, const ScoringArguments& arguments) {
  ASSIGN_OR_RETURN(const v1::Version version, client.GetVersion(arguments.model));
  v1::PredictBatchRequest request;
  RETURN_IF_ERROR(SetModelAndPriors(arguments, version, request));

  BatchRequestSpec spec = MakeBatchRequestSpec(version.outline());
  const auto columns = MakePredictionColumns(arguments, version.outline());
  spec.header = columns.ListNames();
  spec.send_request = [&](v1::Table rows) -> absl::StatusOr<RowWriter> {
    *request.mutable_rows() = std::move(rows);
    ASSIGN_OR_RETURN(auto response, client.Predict(request));
    RETURN_IF_ERROR(CheckOptionalColumns(arguments, response));
    return columns.MakeRowWriter(std::move(response));
  };
  return ScoreFile(arguments, spec);
}

absl::Status RunDecideCommand(const Client& client, const ScoringArguments& arguments) {
  ASSIGN_OR_RETURN(const v1::Version version, client.GetVersion(arguments.model));
  ASSIGN_OR_RETURN(const PinnedPolicy pinned,
                   PinnedPolicy::ResolveRevision(client, arguments.policy, version.outline()));
  v1::DecideBatchRequest request;
  RETURN_IF_ERROR(SetModelAndPriors(arguments, version, request));
  pinned.ApplyToRequest(request);
  request.set_with_reasons(arguments.reasons);
  request.set_unmonitored(arguments.unmonitored);
  if (arguments.reasons) WarnAboutUnusedReasons(pinned.policy, version.outline());

  BatchRequestSpec spec = MakeBatchRequestSpec(version.outline());
  for (const std::string& source : arguments.unfetched) {
    RETURN_IF_ERROR(ExcludeSourceFeatures(pinned.policy, source, spec));
    request.add_unfetched(source);
  }
  spec.numeric_fields.insert(pinned.policy.fields().begin(), pinned.policy.fields().end());
  ASSIGN_OR_RETURN(const v1::Logging logging, client.GetLogging(version.model()));
  const bool logged = logging.enabled();
  const auto columns = MakeDecisionColumns(arguments, version.outline(), pinned.policy, logged);
  spec.header = columns.ListNames();
  const std::string run_id = arguments.request_id.empty() ? NewRequestId() : arguments.request_id;
  const auto send_chunk = [&](v1::Table rows, bool validate_only) {
    request.set_request_id(absl::StrCat(run_id, "-", rows.row_offset()));
    request.set_validate_only(validate_only);
    *request.mutable_rows() = std::move(rows);
    return client.Decide(request);
  };
  if (logged) {
    RETURN_IF_ERROR(CheckOptionalColumnsBeforeLogging(client, arguments, version));
    spec.validate = [&](v1::Table rows) {
      return send_chunk(std::move(rows), /*validate_only=*/true).status();
    };
  }
  bool may_have_logged = false;
  spec.send_request = [&](v1::Table rows) -> absl::StatusOr<RowWriter> {
    may_have_logged = logged;
    ASSIGN_OR_RETURN(auto response, send_chunk(std::move(rows), /*validate_only=*/false));
    RETURN_IF_ERROR(CheckOptionalColumns(arguments, response));
    return columns.MakeRowWriter(std::move(response));
  };
  absl::Status status = ScoreFile(arguments, spec);
  if (!may_have_logged || !arguments.request_id.empty() || absl::IsPermissionDenied(status))
    return status;
  return AppendMessage(
      status, absl::StrCat("\nTo resume without logging any row twice, add --request-id ", run_id));
}

absl::Status RunExplainCommand(const Client& client, const ScoringArguments& arguments) {
  ASSIGN_OR_RETURN(const v1::Version version, client.GetVersion(arguments.model));
  v1::ExplainBatchRequest request;
  RETURN_IF_ERROR(SetModelAndPriors(arguments, version, request));
  request.mutable_contrast()->set_class_name(arguments.class_name);
  request.mutable_contrast()->set_versus(arguments.versus);

  BatchRequestSpec spec = MakeBatchRequestSpec(version.outline());
  ASSIGN_OR_RETURN(const auto components, FetchComponentLabels(client, version));
  if (!HasLabel(version.outline()) && components.empty()) {
    return absl::FailedPreconditionError(
        "the model has no label and is not a mixture, so there is nothing to explain. Use minrisk "
        "density to see how usual each row is.");
  }
  const auto columns = MakeExplanationColumns(version.outline(), components);
  spec.header = columns.ListNames();
  spec.send_request = [&](v1::Table rows) -> absl::StatusOr<RowWriter> {
    *request.mutable_rows() = std::move(rows);
    ASSIGN_OR_RETURN(auto response, client.Explain(request));
    return columns.MakeRowWriter(std::move(response));
  };
  return ScoreFile(arguments, spec);
}

absl::Status RunDensityCommand(const Client& client, const ScoringArguments& arguments) {
  ASSIGN_OR_RETURN(const v1::Version version, client.GetVersion(arguments.model));
  v1::GetDensityBatchRequest request;
  request.set_model(FormatPinnedName(version));

  BatchRequestSpec spec = MakeBatchRequestSpec(version.outline());
  const auto columns = MakeDensityColumns(version.outline());
  spec.header = columns.ListNames();
  spec.send_request = [&](v1::Table rows) -> absl::StatusOr<RowWriter> {
    *request.mutable_rows() = std::move(rows);
    ASSIGN_OR_RETURN(auto response, client.GetDensity(request));
    return columns.MakeRowWriter(std::move(response));
  };
  return ScoreFile(arguments, spec);
}

}  // namespace minrisk::cli
