#include "server/api/methods.h"

#include "server/api/method_table.h"

namespace minrisk::server {
namespace {

constexpr v1::Role kNoRoleRequired = v1::ROLE_UNSPECIFIED;
constexpr v1::Role kDecide = v1::ROLE_DECIDE;
constexpr v1::Role kTrain = v1::ROLE_TRAIN;
constexpr v1::Role kAdmin = v1::ROLE_ADMIN;

void AddInferenceMethods(MethodTable& table, const InferenceHandler& inference) {
  table.AddUnary<v1::PredictRequest, v1::PredictResponse>(kDecide, inference);
  table.AddUnary<v1::DecideRequest, v1::DecideResponse>(kDecide, inference);
  table.AddUnary<v1::ExplainRequest, v1::ExplainResponse>(kDecide, inference);
  table.AddUnary<v1::GetDensityRequest, v1::GetDensityResponse>(kDecide, inference);
  table.AddUnary<v1::SampleRequest, v1::SampleResponse>(kDecide, inference);
  table.AddStreaming<v1::PredictStreamRequest, v1::PredictStreamResponse>(kDecide, inference);
  table.AddStreaming<v1::DecideStreamRequest, v1::DecideStreamResponse>(kDecide, inference);
  table.AddUnary<v1::PredictBatchRequest, v1::PredictBatchResponse>(kDecide, inference)
      .AllowLargeMessages();
  table.AddUnary<v1::DecideBatchRequest, v1::DecideBatchResponse>(kDecide, inference)
      .AllowLargeMessages();
  table.AddUnary<v1::ExplainBatchRequest, v1::ExplainBatchResponse>(kDecide, inference)
      .AllowLargeMessages();
  table.AddUnary<v1::GetDensityBatchRequest, v1::GetDensityBatchResponse>(kDecide, inference)
      .AllowLargeMessages();
}

void AddOpenInferenceMethods(MethodTable& table, const OpenInference& open_inference) {
  table.AddUnary<oip::ServerLiveRequest, oip::ServerLiveResponse>(kNoRoleRequired, open_inference);
  table.AddUnary<oip::ServerReadyRequest, oip::ServerReadyResponse>(kNoRoleRequired,
                                                                    open_inference);
  table.AddUnary<oip::ModelReadyRequest, oip::ModelReadyResponse>(kNoRoleRequired, open_inference);
  table.AddUnary<oip::ServerMetadataRequest, oip::ServerMetadataResponse>(kDecide, open_inference);
  table.AddUnary<oip::ModelInferRequest, oip::ModelInferResponse>(kDecide, open_inference)
      .AllowLargeMessages();
  table.AddBlocking(kDecide, open_inference, &OpenInference::GetModelMetadata);
  table.AddBlocking(kDecide, open_inference, &OpenInference::GetModelConfig);
}

void AddRegistryMethods(MethodTable& table, ModelRegistry& models, ModelTransfer& transfer,
                        PolicyRegistry& policies) {
  table.AddBlocking(kDecide, models, &ModelRegistry::ListModels);
  table.AddBlocking(kDecide, models, &ModelRegistry::GetVersion);
  table.AddBlocking(kDecide, models, &ModelRegistry::ListVersions);
  table.AddBlocking(kDecide, models, &ModelRegistry::ListAliasMoves);
  table.AddBlocking(kTrain, transfer, &ModelTransfer::ImportModel).AllowLargeMessages();
  table.AddBlocking(kTrain, transfer, &ModelTransfer::ExportModel);
  table.AddBlocking(kTrain, models, &ModelRegistry::Promote);
  table.AddBlocking(kTrain, models, &ModelRegistry::Rollback);
  table.AddBlocking(kAdmin, models, &ModelRegistry::DeleteVersion);
  table.AddBlocking(kAdmin, models, &ModelRegistry::DeleteAlias);
  table.AddBlocking(kDecide, policies, &PolicyRegistry::GetPolicy);
  table.AddBlocking(kDecide, policies, &PolicyRegistry::ListPolicies);
  table.AddBlocking(kAdmin, policies, &PolicyRegistry::PutPolicy);
}

void AddTrainingMethods(MethodTable& table, DataSetManager& data_sets, JobManager& jobs) {
  table.AddBlocking(kTrain, data_sets, &DataSetManager::UploadDataSet).AllowLargeMessages();
  table.AddBlocking(kTrain, data_sets, &DataSetManager::DeleteDataSet);
  table.AddBlocking(kTrain, jobs, &JobManager::Train).AllowLargeMessages();
  table.AddBlocking(kTrain, jobs, &JobManager::Evaluate).AllowLargeMessages();
  table.AddBlocking(kTrain, jobs, &JobManager::GetJob);
  table.AddBlocking(kTrain, jobs, &JobManager::ListJobs);
  table.AddBlocking(kTrain, jobs, &JobManager::WatchJob);
  table.AddBlocking(kTrain, jobs, &JobManager::CancelJob);
  table.AddBlocking(kAdmin, jobs, &JobManager::DeleteModel);
}

void AddDecisionLogMethods(MethodTable& table, LogSettings& settings,
                           DecisionLogReader& decision_reader) {
  table.AddBlocking(kAdmin, settings, &LogSettings::SetLogging);
  table.AddBlocking(kDecide, settings, &LogSettings::GetLogging);
  table.AddBlocking(kAdmin, decision_reader, &DecisionLogReader::GetDecision);
  table.AddBlocking(kAdmin, decision_reader, &DecisionLogReader::ListDecisions);
  table.AddBlocking(kAdmin, decision_reader, &DecisionLogReader::ReplayDecision);
  table.AddBlocking(kAdmin, decision_reader, &DecisionLogReader::EraseDecision);
  table.AddBlocking(kTrain, decision_reader, &DecisionLogReader::ReportOutcomes);
}

void AddAccessMethods(MethodTable& table, TokenManager& tokens) {
  table.AddBlocking(kAdmin, tokens, &TokenManager::CreateToken);
  table.AddBlocking(kAdmin, tokens, &TokenManager::ListTokens);
  table.AddBlocking(kAdmin, tokens, &TokenManager::DeleteToken);
  table.AddBlocking(kAdmin, tokens, &TokenManager::ListAuditEvents);
}

void AddDriftMethods(MethodTable& table, DriftReporter& drift) {
  table.AddBlocking(kTrain, drift, &DriftReporter::GetDrift);
  table.AddBlocking(kTrain, drift, &DriftReporter::MeasureDrift).AllowLargeMessages();
}

}  // namespace

std::vector<ApiMethod> ListMethods(const Services& services) {
  MethodTable table(services.metrics);
  AddInferenceMethods(table, services.inference);
  AddOpenInferenceMethods(table, services.open_inference);
  AddRegistryMethods(table, services.models, services.transfer, services.policies);
  AddTrainingMethods(table, services.data_sets, services.jobs);
  AddDecisionLogMethods(table, services.log_settings, services.decision_reader);
  AddAccessMethods(table, services.tokens);
  AddDriftMethods(table, services.drift);
  return table.methods();
}

}  // namespace minrisk::server
