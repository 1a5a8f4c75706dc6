#pragma once

#include <atomic>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "server/access/call.h"
#include "server/base/work_queue.h"
#include "server/inference/inference_handler.h"
#include "server/open_inference/inputs.h"
#include "server/registry/model_cache.h"

namespace minrisk::server {

// The transport-independent methods of the Open Inference Protocol. ModelInfer maps to
// PredictBatch, or to DecideBatch if the request names a policy. Thread-safe.
class OpenInference {
 public:
  OpenInference(ModelCache& models, const InferenceHandler& inference, WorkQueue& queue,
                const std::atomic<bool>& ready)
      : models_(models), inference_(inference), queue_(queue), ready_(ready) {}

  // These never block or throw.
  static void HandleRequest(const CallContext&, const oip::ServerLiveRequest&,
                            oip::ServerLiveResponse& response, const DoneCallback& done);
  void HandleRequest(const CallContext&, const oip::ServerReadyRequest&,
                     oip::ServerReadyResponse& response, const DoneCallback& done) const;
  void HandleRequest(const CallContext&, const oip::ModelReadyRequest& request,
                     oip::ModelReadyResponse& response, const DoneCallback& done) const;
  static void HandleRequest(const CallContext&, const oip::ServerMetadataRequest&,
                            oip::ServerMetadataResponse& response, const DoneCallback& done);
  void HandleRequest(const CallContext& call, const oip::ModelInferRequest& request,
                     oip::ModelInferResponse& response, const DoneCallback& done) const;

  // These may block on storage.
  absl::StatusOr<oip::ModelMetadataResponse> GetModelMetadata(
      const oip::ModelMetadataRequest& request) const;
  absl::StatusOr<oip::ModelConfigResponse> GetModelConfig(
      const oip::ModelConfigRequest& request) const;

 private:
  // Each of these either returns an error or guarantees that `done` is called.
  absl::Status StartInference(const CallContext& call, const oip::ModelInferRequest& request,
                              oip::ModelInferResponse& response, const DoneCallback& done) const;
  absl::Status RunInference(const CallContext& call, const oip::ModelInferRequest& request,
                            std::span<const std::string> matrix_columns,
                            oip::ModelInferResponse& response, const DoneCallback& done) const;

  ModelCache& models_;
  const InferenceHandler& inference_;
  WorkQueue& queue_;  // Loads an uncached version to get a matrix's column names.
  const std::atomic<bool>& ready_;
};

}  // namespace minrisk::server
