#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cpp/options.h"
#include "minrisk/v1/access.pb.h"
#include "minrisk/v1/decision_log.pb.h"
#include "minrisk/v1/drift.pb.h"
#include "minrisk/v1/inference.pb.h"
#include "minrisk/v1/registry.pb.h"
#include "minrisk/v1/training.pb.h"

namespace minrisk {

// Returns whether `status` is a client-side connection failure, not an error from a server.
bool IsConnectionFailure(const absl::Status& status);

// A thread-safe connection to a minrisk server. The proto files document each call.
// An error is the server's status, with its details as payloads, or MakeUnavailableFailure if no
// server responds. Idempotent calls are first retried for a few seconds.
class Client {
 public:
  // Connects at the first call, and again whenever the connection is lost.
  explicit Client(ClientOptions options = ClientOptions::FromEnvironment());
  ~Client();

  // Returns OK if the server is serving.
  absl::Status CheckHealth() const;

  absl::StatusOr<v1::PredictResponse> Predict(const v1::PredictRequest& request) const;
  absl::StatusOr<v1::PredictBatchResponse> Predict(const v1::PredictBatchRequest& request) const;
  absl::StatusOr<v1::DecideResponse> Decide(const v1::DecideRequest& request) const;
  absl::StatusOr<v1::DecideBatchResponse> Decide(const v1::DecideBatchRequest& request) const;
  absl::StatusOr<v1::ExplainResponse> Explain(const v1::ExplainRequest& request) const;
  absl::StatusOr<v1::ExplainBatchResponse> Explain(const v1::ExplainBatchRequest& request) const;
  absl::StatusOr<v1::GetDensityResponse> GetDensity(const v1::GetDensityRequest& request) const;
  absl::StatusOr<v1::GetDensityBatchResponse> GetDensity(
      const v1::GetDensityBatchRequest& request) const;
  absl::StatusOr<v1::SampleResponse> Sample(const v1::SampleRequest& request) const;

  // Streams chunks from `next_chunk` until it returns nullopt. If it fails, the server stores
  // nothing and its error is returned. `total_bytes` is the chunks' serialized size, if known:
  // an upload over the limit is then rejected at its first chunk.
  absl::StatusOr<v1::UploadDataSetResponse> UploadDataSet(
      absl::FunctionRef<absl::StatusOr<std::optional<v1::Table>>()> next_chunk,
      int64_t total_bytes = 0) const;
  absl::Status DeleteDataSet(const std::string& data_set) const;

  // Each enqueues a job. Use WatchJob to wait for it.
  absl::StatusOr<v1::Job> Train(const v1::TrainRequest& request) const;
  absl::StatusOr<v1::Job> Evaluate(const v1::EvaluateRequest& request) const;
  // Calls `on_change` for each update until job `id` ends. Returns the job if it succeeded, else
  // its error or Cancelled.
  absl::StatusOr<v1::Job> WatchJob(int64_t id,
                                   absl::FunctionRef<void(const v1::Job&)> on_change) const;
  absl::StatusOr<v1::Job> CancelJob(int64_t id) const;

  // Each ListJobs method fetches all pages and merges them into one response.
  absl::StatusOr<v1::ListJobsResponse> ListJobs() const;
  absl::StatusOr<v1::ListModelsResponse> ListModels() const;
  absl::StatusOr<v1::ListVersionsResponse> ListVersions(const std::string& model) const;
  absl::StatusOr<v1::ListAliasMovesResponse> ListAliasMoves(const std::string& model) const;
  absl::StatusOr<v1::ListPoliciesResponse> ListPolicies() const;

  // `model` is "credit", "credit@3" or "credit@alias".
  absl::StatusOr<v1::Version> GetVersion(const std::string& model) const;
  absl::Status ExportModel(const std::string& model, std::ostream& json) const;
  // Retried only if `json` is seekable.
  absl::StatusOr<v1::Version> ImportModel(const std::string& name, std::istream& json) const;
  absl::StatusOr<v1::AliasMove> Promote(const v1::PromoteRequest& request) const;
  absl::StatusOr<v1::AliasMove> Rollback(const v1::RollbackRequest& request) const;
  absl::Status Delete(const v1::DeleteModelRequest& request) const;
  absl::Status Delete(const v1::DeleteVersionRequest& request) const;
  absl::Status Delete(const v1::DeleteAliasRequest& request) const;

  // `force` skips the compatibility check.
  absl::StatusOr<v1::PolicyRevision> PutPolicy(const std::string& name, const v1::Policy& policy,
                                               bool force = false) const;
  // `policy` is "lending" or "lending@2".
  absl::StatusOr<v1::PolicyRevision> GetPolicy(const std::string& policy) const;

  absl::StatusOr<v1::GetDriftResponse> GetDrift(const v1::GetDriftRequest& request) const;
  // Streams chunks from `next_chunk` until it returns nullopt.
  absl::StatusOr<v1::MeasureDriftResponse> MeasureDrift(
      const std::string& model,
      absl::FunctionRef<absl::StatusOr<std::optional<v1::Table>>()> next_chunk) const;

  absl::StatusOr<v1::Logging> SetLogging(const v1::SetLoggingRequest& request) const;
  absl::StatusOr<v1::Logging> GetLogging(const std::string& model) const;
  absl::StatusOr<v1::LoggedDecision> GetDecision(const std::string& model,
                                                 const std::string& id) const;
  // Returns one page, since a log may be larger than memory.
  absl::StatusOr<v1::ListDecisionsResponse> ListDecisions(
      const v1::ListDecisionsRequest& request) const;
  absl::StatusOr<v1::ReplayDecisionResponse> ReplayDecision(const std::string& model,
                                                            const std::string& id) const;
  absl::Status EraseDecision(const std::string& model, const std::string& id) const;
  absl::Status ReportOutcomes(const v1::ReportOutcomesRequest& request) const;

  absl::StatusOr<v1::CreateTokenResponse> CreateToken(const std::string& name, v1::Role role) const;
  absl::Status DeleteToken(const std::string& name) const;
  absl::StatusOr<v1::ListTokensResponse> ListTokens() const;
  absl::StatusOr<v1::ListAuditEventsResponse> ListAuditEvents() const;

 private:
  class Connection;  // Keeps gRPC's headers, which are slow to compile, out of callers.
  std::unique_ptr<const Connection> connection_;
};

}  // namespace minrisk
