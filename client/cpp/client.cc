#include "client/cpp/client.h"

#include <istream>
#include <ostream>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/connection.h"
#include "google/rpc/error_details.pb.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "minrisk/v1/access.grpc.pb.h"
#include "minrisk/v1/decision_log.grpc.pb.h"
#include "minrisk/v1/drift.grpc.pb.h"
#include "minrisk/v1/inference.grpc.pb.h"
#include "minrisk/v1/registry.grpc.pb.h"
#include "minrisk/v1/training.grpc.pb.h"

namespace minrisk {
namespace {

using Access = v1::AccessService::Stub;
using DecisionLog = v1::DecisionLogService::Stub;
using Drift = v1::DriftService::Stub;
using Health = grpc::health::v1::Health::Stub;
using Inference = v1::InferenceService::Stub;
using Registry = v1::RegistryService::Stub;
using Training = v1::TrainingService::Stub;

constexpr int kImportChunkBytes = 1 << 20;

// Moves `field` out of `response`, or returns its error.
template <typename Response, typename Field>
absl::StatusOr<Field> ExtractField(absl::StatusOr<Response> response, Field* (Response::*field)()) {
  if (!response.ok()) return response.status();
  return std::move(*((*response).*field)());
}

template <typename Request>
Request MakeModelRequest(const std::string& model) {
  Request request;
  request.set_model(model);
  return request;
}

template <typename Request>
Request MakeDecisionRequest(const std::string& model, const std::string& id) {
  auto request = MakeModelRequest<Request>(model);
  request.set_decision_id(id);
  return request;
}

// Moves `chunk` into `rows`. Returns false at the end of the input.
absl::StatusOr<bool> MoveChunk(absl::StatusOr<std::optional<v1::Table>> chunk, v1::Table& rows) {
  if (!chunk.ok()) return chunk.status();
  std::optional<v1::Table>& table = *chunk;
  if (table) rows = std::move(*table);
  return table.has_value();
}

// Converts a job's `error` to a status with the same BadRequest payload as a failed RPC.
absl::Status ToStatus(const v1::Error& error) {
  absl::Status status(static_cast<absl::StatusCode>(error.code()), error.message());
  if (error.field_violations().empty()) return status;
  google::rpc::BadRequest details;
  for (const v1::FieldViolation& source : error.field_violations()) {
    auto& violation = *details.add_field_violations();
    violation.set_field(source.field());
    violation.set_description(source.description());
  }
  status.SetPayload(absl::StrCat("type.googleapis.com/", details.GetTypeName()),
                    absl::Cord(absl::string_view(details.SerializeAsString())));
  return status;
}

}  // namespace

Client::Client(ClientOptions options)
    : connection_(std::make_unique<Connection>(std::move(options))) {}

Client::~Client() = default;

absl::Status Client::CheckHealth() const {
  const auto response = connection_->Call(&Health::Check, grpc::health::v1::HealthCheckRequest());
  if (!response.ok()) return response.status();
  if (response->status() == grpc::health::v1::HealthCheckResponse::SERVING) return absl::OkStatus();
  return absl::UnavailableError("the server responds, but is not serving.");
}

absl::StatusOr<v1::PredictResponse> Client::Predict(const v1::PredictRequest& request) const {
  return connection_->Call(&Inference::Predict, request);
}

absl::StatusOr<v1::PredictBatchResponse> Client::Predict(
    const v1::PredictBatchRequest& request) const {
  return connection_->Call(&Inference::PredictBatch, request);
}

absl::StatusOr<v1::DecideResponse> Client::Decide(const v1::DecideRequest& request) const {
  return connection_->Call(&Inference::Decide, request);
}

absl::StatusOr<v1::DecideBatchResponse> Client::Decide(
    const v1::DecideBatchRequest& request) const {
  return connection_->Call(&Inference::DecideBatch, request);
}

absl::StatusOr<v1::ExplainResponse> Client::Explain(const v1::ExplainRequest& request) const {
  return connection_->Call(&Inference::Explain, request);
}

absl::StatusOr<v1::ExplainBatchResponse> Client::Explain(
    const v1::ExplainBatchRequest& request) const {
  return connection_->Call(&Inference::ExplainBatch, request);
}

absl::StatusOr<v1::GetDensityResponse> Client::GetDensity(
    const v1::GetDensityRequest& request) const {
  return connection_->Call(&Inference::GetDensity, request);
}

absl::StatusOr<v1::GetDensityBatchResponse> Client::GetDensity(
    const v1::GetDensityBatchRequest& request) const {
  return connection_->Call(&Inference::GetDensityBatch, request);
}

absl::StatusOr<v1::SampleResponse> Client::Sample(const v1::SampleRequest& request) const {
  return connection_->Call(&Inference::Sample, request);
}

absl::StatusOr<v1::UploadDataSetResponse> Client::UploadDataSet(
    absl::FunctionRef<absl::StatusOr<std::optional<v1::Table>>()> next_chunk,
    int64_t total_bytes) const {
  return connection_->SendStream(&Training::UploadDataSet, [&](v1::UploadDataSetRequest& request) {
    request.set_total_bytes(total_bytes);
    return MoveChunk(next_chunk(), *request.mutable_rows());
  });
}

absl::Status Client::DeleteDataSet(const std::string& data_set) const {
  v1::DeleteDataSetRequest request;
  request.set_data_set(data_set);
  return connection_->CallOnce(&Training::DeleteDataSet, request).status();
}

absl::StatusOr<v1::Job> Client::Train(const v1::TrainRequest& request) const {
  return ExtractField(connection_->Call(&Training::Train, request),
                      &v1::TrainResponse::mutable_job);
}

absl::StatusOr<v1::Job> Client::Evaluate(const v1::EvaluateRequest& request) const {
  return ExtractField(connection_->Call(&Training::Evaluate, request),
                      &v1::EvaluateResponse::mutable_job);
}

absl::StatusOr<v1::Job> Client::WatchJob(int64_t id,
                                         absl::FunctionRef<void(const v1::Job&)> on_change) const {
  v1::WatchJobRequest request;
  request.set_id(id);
  v1::Job job;
  absl::Status status;
  bool received_update = true;
  const auto watch = [&] {
    return connection_->ReceiveStream(&Training::WatchJob, request, [&](const auto& change) {
      received_update = true;
      job = change.job();
      on_change(job);
    });
  };
  // A job survives replica failures, so the stream is reopened as long as any replica responds.
  while (std::exchange(received_update, false)) {
    status = connection_->Retry(Connection::Deadline::max(), watch);
    if (!absl::IsUnavailable(status)) break;
  }
  if (!status.ok()) return status;
  switch (job.state()) {
    case v1::JOB_STATE_SUCCEEDED:
      return job;
    case v1::JOB_STATE_FAILED:
      return ToStatus(job.error());
    case v1::JOB_STATE_CANCELLED:
      return absl::CancelledError(absl::StrCat("job ", id, " was cancelled."));
    default:
      return absl::UnavailableError(absl::StrCat("the server stopped before job ", id, " ended."));
  }
}

absl::StatusOr<v1::Job> Client::CancelJob(int64_t id) const {
  v1::CancelJobRequest request;
  request.set_id(id);
  return ExtractField(connection_->Call(&Training::CancelJob, request),
                      &v1::CancelJobResponse::mutable_job);
}

absl::StatusOr<v1::ListJobsResponse> Client::ListJobs() const {
  return connection_->ListAllPages(&Training::ListJobs);
}

absl::StatusOr<v1::ListModelsResponse> Client::ListModels() const {
  return connection_->ListAllPages(&Registry::ListModels);
}

absl::StatusOr<v1::ListVersionsResponse> Client::ListVersions(const std::string& model) const {
  return connection_->ListAllPages(&Registry::ListVersions,
                                   MakeModelRequest<v1::ListVersionsRequest>(model));
}

absl::StatusOr<v1::ListAliasMovesResponse> Client::ListAliasMoves(const std::string& model) const {
  return connection_->ListAllPages(&Registry::ListAliasMoves,
                                   MakeModelRequest<v1::ListAliasMovesRequest>(model));
}

absl::StatusOr<v1::ListPoliciesResponse> Client::ListPolicies() const {
  return connection_->ListAllPages(&Registry::ListPolicies);
}

absl::StatusOr<v1::Version> Client::GetVersion(const std::string& model) const {
  return ExtractField(
      connection_->Call(&Registry::GetVersion, MakeModelRequest<v1::GetVersionRequest>(model)),
      &v1::GetVersionResponse::mutable_version);
}

absl::Status Client::ExportModel(const std::string& model, std::ostream& json) const {
  absl::Status status = connection_->ReceiveStream(
      &Registry::ExportModel, MakeModelRequest<v1::ExportModelRequest>(model),
      [&](const v1::ExportModelResponse& chunk) { json << chunk.json(); });
  if (!json.flush()) status.Update(absl::DataLossError("the model could not be written in full."));
  return status;
}

absl::StatusOr<v1::Version> Client::ImportModel(const std::string& name, std::istream& json) const {
  const std::string request_id = NewRequestId();
  const std::streampos start = json.tellg();
  int64_t total_bytes = 0;
  if (start >= 0) {  // tellg() fails on a pipe.
    total_bytes = json.rdbuf()->pubseekoff(0, std::ios::end, std::ios::in) - start;
    json.seekg(start);
  }
  bool started = false;  // Empty input still needs one chunk, which carries `name`.
  const auto fill_request = [&](v1::ImportModelRequest& request) -> absl::StatusOr<bool> {
    if (std::exchange(started, true) && json.eof()) return false;
    request.set_model(name);
    request.set_request_id(request_id);
    request.set_total_bytes(total_bytes);
    std::string& chunk = *request.mutable_json();
    chunk.resize(kImportChunkBytes);
    chunk.resize(json.read(chunk.data(), kImportChunkBytes).gcount());
    if (json.fail() && !json.eof()) return absl::DataLossError("the model could not be read.");
    return true;
  };
  absl::StatusOr<v1::ImportModelResponse> response;
  const auto attempt = [&] {
    if (std::exchange(started, false)) {
      json.clear();
      if (!json.seekg(start)) return absl::OkStatus();  // A pipe is not seekable.
    }
    return (response = connection_->SendStream(&Registry::ImportModel, fill_request)).status();
  };
  connection_->Retry(Connection::Deadline::max(), attempt).IgnoreError();
  return ExtractField(std::move(response), &v1::ImportModelResponse::mutable_version);
}

absl::StatusOr<v1::AliasMove> Client::Promote(const v1::PromoteRequest& request) const {
  return ExtractField(connection_->Call(&Registry::Promote, request),
                      &v1::PromoteResponse::mutable_move);
}

absl::StatusOr<v1::AliasMove> Client::Rollback(const v1::RollbackRequest& request) const {
  return ExtractField(connection_->Call(&Registry::Rollback, request),
                      &v1::RollbackResponse::mutable_move);
}

absl::Status Client::Delete(const v1::DeleteModelRequest& request) const {
  return connection_->CallOnce(&Registry::DeleteModel, request).status();
}

absl::Status Client::Delete(const v1::DeleteVersionRequest& request) const {
  return connection_->CallOnce(&Registry::DeleteVersion, request).status();
}

absl::Status Client::Delete(const v1::DeleteAliasRequest& request) const {
  return connection_->CallOnce(&Registry::DeleteAlias, request).status();
}

absl::StatusOr<v1::PolicyRevision> Client::PutPolicy(const std::string& name,
                                                     const v1::Policy& policy, bool force) const {
  v1::PutPolicyRequest request;
  request.set_force(force);
  request.set_name(name);
  *request.mutable_policy() = policy;
  return ExtractField(connection_->Call(&Registry::PutPolicy, request),
                      &v1::PutPolicyResponse::mutable_revision);
}

absl::StatusOr<v1::PolicyRevision> Client::GetPolicy(const std::string& policy) const {
  v1::GetPolicyRequest request;
  request.set_policy(policy);
  return ExtractField(connection_->Call(&Registry::GetPolicy, request),
                      &v1::GetPolicyResponse::mutable_revision);
}

absl::StatusOr<v1::GetDriftResponse> Client::GetDrift(const v1::GetDriftRequest& request) const {
  return connection_->Call(&Drift::GetDrift, request);
}

absl::StatusOr<v1::MeasureDriftResponse> Client::MeasureDrift(
    const std::string& model,
    absl::FunctionRef<absl::StatusOr<std::optional<v1::Table>>()> next_chunk) const {
  return connection_->SendStream(&Drift::MeasureDrift, [&](v1::MeasureDriftRequest& request) {
    request.set_model(model);
    return MoveChunk(next_chunk(), *request.mutable_rows());
  });
}

absl::StatusOr<v1::Logging> Client::SetLogging(const v1::SetLoggingRequest& request) const {
  return ExtractField(connection_->Call(&DecisionLog::SetLogging, request),
                      &v1::SetLoggingResponse::mutable_logging);
}

absl::StatusOr<v1::Logging> Client::GetLogging(const std::string& model) const {
  return ExtractField(
      connection_->Call(&DecisionLog::GetLogging, MakeModelRequest<v1::GetLoggingRequest>(model)),
      &v1::GetLoggingResponse::mutable_logging);
}

absl::StatusOr<v1::LoggedDecision> Client::GetDecision(const std::string& model,
                                                       const std::string& id) const {
  return ExtractField(connection_->Call(&DecisionLog::GetDecision,
                                        MakeDecisionRequest<v1::GetDecisionRequest>(model, id)),
                      &v1::GetDecisionResponse::mutable_decision);
}

absl::StatusOr<v1::ListDecisionsResponse> Client::ListDecisions(
    const v1::ListDecisionsRequest& request) const {
  return connection_->Call(&DecisionLog::ListDecisions, request);
}

absl::StatusOr<v1::ReplayDecisionResponse> Client::ReplayDecision(const std::string& model,
                                                                  const std::string& id) const {
  return connection_->Call(&DecisionLog::ReplayDecision,
                           MakeDecisionRequest<v1::ReplayDecisionRequest>(model, id));
}

absl::Status Client::EraseDecision(const std::string& model, const std::string& id) const {
  return connection_
      ->Call(&DecisionLog::EraseDecision, MakeDecisionRequest<v1::EraseDecisionRequest>(model, id))
      .status();
}

absl::Status Client::ReportOutcomes(const v1::ReportOutcomesRequest& request) const {
  return connection_->Call(&DecisionLog::ReportOutcomes, request).status();
}

absl::StatusOr<v1::CreateTokenResponse> Client::CreateToken(const std::string& name,
                                                            v1::Role role) const {
  v1::CreateTokenRequest request;
  request.set_name(name);
  request.set_role(role);
  return connection_->CallOnce(&Access::CreateToken, request);
}

absl::Status Client::DeleteToken(const std::string& name) const {
  v1::DeleteTokenRequest request;
  request.set_name(name);
  return connection_->CallOnce(&Access::DeleteToken, request).status();
}

absl::StatusOr<v1::ListTokensResponse> Client::ListTokens() const {
  return connection_->ListAllPages(&Access::ListTokens);
}

absl::StatusOr<v1::ListAuditEventsResponse> Client::ListAuditEvents() const {
  return connection_->ListAllPages(&Access::ListAuditEvents);
}

}  // namespace minrisk
