#include "server/open_inference/open_inference.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "server/base/errors.h"
#include "server/open_inference/outputs.h"

namespace minrisk::server {
namespace {

constexpr const char* kPlatform = "minrisk";

// `version` may also be an alias.
std::string FormatVersionReference(const std::string& name, const std::string& version) {
  return version.empty() ? name : absl::StrCat(name, "@", version);
}

// Returns the columns of a matrix without the "columns" parameter. An imported model, such as one
// from scikit-learn, keeps its feature order. Training sorts the features, so a trained model has
// no default order that a caller would expect.
absl::StatusOr<std::vector<std::string>> GetDefaultColumns(const LoadedModel& loaded) {
  std::vector<std::string> names;
  for (const v1::Feature& feature : loaded.model->metadata().features()) {
    names.push_back(feature.name());
  }
  if (!loaded.model->metadata().has_training() || names.size() == 1) return names;
  return InvalidArgumentError(
      "a matrix does not say which of its columns is which feature. List them in its",
      R"( order, with commas between, in the parameter "columns", or send one named)",
      " input for each of ", QuoteTexts(names), ".");
}

// Returns "" if parameter `name` is absent.
absl::StatusOr<std::string> GetStringParameter(const oip::ModelInferRequest& request,
                                               const std::string& name) {
  const auto found = request.parameters().find(name);
  if (found == request.parameters().end()) return "";
  if (!found->second.string_param().empty()) return found->second.string_param();
  return InvalidArgumentError("the parameter ", QuoteText(name),
                              " must be a string that is not empty.");
}

// Passes `batch` to `inference`, and writes the resulting `outputs` to `response`.
template <typename BatchResponse, typename Batch>
void DispatchBatch(const InferenceHandler& inference, const CallContext& call, Batch batch,
                   std::vector<OutputKind> outputs, oip::ModelInferResponse& response,
                   const DoneCallback& done) {
  const auto batch_messages =
      std::make_shared<std::pair<Batch, BatchResponse>>(std::move(batch), BatchResponse());
  const auto write = [batch_messages, outputs = std::move(outputs), &response] {
    WriteOutputs(batch_messages->second, outputs, response);
  };
  inference.HandleRequest(call, batch_messages->first, batch_messages->second,
                          [write, done](const absl::Status& status) {
                            done(status.ok() ? CatchExceptions(write) : status);
                          });
}

}  // namespace

void OpenInference::HandleRequest(const CallContext&, const oip::ServerLiveRequest&,
                                  oip::ServerLiveResponse& response, const DoneCallback& done) {
  response.set_live(true);
  done(absl::OkStatus());
}

void OpenInference::HandleRequest(const CallContext&, const oip::ServerReadyRequest&,
                                  oip::ServerReadyResponse& response,
                                  const DoneCallback& done) const {
  response.set_ready(ready_);
  done(absl::OkStatus());
}

// This method is unauthenticated, so it loads no model and reveals no other model's name.
void OpenInference::HandleRequest(const CallContext&, const oip::ModelReadyRequest& request,
                                  oip::ModelReadyResponse& response,
                                  const DoneCallback& done) const {
  done(CatchExceptions([&] {
    const std::string reference = FormatVersionReference(request.name(), request.version());
    const std::shared_ptr<const ServedModels> served = models_.snapshot();
    const absl::StatusOr<ResolvedVersion> version = served->ResolveReference(reference);
    response.set_ready(ready_ && version.ok() &&
                       (version->in_memory == nullptr || version->in_memory->loaded.ok()));
  }));
}

void OpenInference::HandleRequest(const CallContext&, const oip::ServerMetadataRequest&,
                                  oip::ServerMetadataResponse& response, const DoneCallback& done) {
  done(CatchExceptions([&] {
    response.set_name(kPlatform);
    response.set_version(MINRISK_VERSION);
    response.add_extensions("binary_tensor_data");
    response.add_extensions("model_configuration");
  }));
}

void OpenInference::HandleRequest(const CallContext& call, const oip::ModelInferRequest& request,
                                  oip::ModelInferResponse& response,
                                  const DoneCallback& done) const {
  const absl::Status start_status =
      CatchExceptions([&] { return StartInference(call, request, response, done); });
  if (!start_status.ok()) done(start_status);
}

absl::Status OpenInference::StartInference(const CallContext& call,
                                           const oip::ModelInferRequest& request,
                                           oip::ModelInferResponse& response,
                                           const DoneCallback& done) const {
  if (!HasMatrix(request)) return RunInference(call, request, {}, response, done);
  ASSIGN_OR_RETURN(const std::string columns, GetStringParameter(request, "columns"));
  if (!columns.empty()) {
    const std::vector<std::string> names =
        absl::StrSplit(columns, absl::MaxSplits(',', kMaxTensorColumns));
    return RunInference(call, request, names, response, done);
  }
  // The columns are then passed by name, so a concurrent promotion cannot reorder them.
  const std::string reference =
      FormatVersionReference(request.model_name(), request.model_version());
  const auto infer = [this, &call, &request, &response,
                      done](const LoadedModel& loaded) -> absl::Status {
    ASSIGN_OR_RETURN(const auto names, GetDefaultColumns(loaded));
    return RunInference(call, request, names, response, done);
  };
  const std::shared_ptr<const ServedModels> served = models_.snapshot();
  if (const auto version = served->ResolveReference(reference);
      version.ok() && version->in_memory) {
    ASSIGN_OR_RETURN(const auto loaded, version->in_memory->loaded);
    return infer(*loaded);
  }
  return queue_.SubmitTask([this, &call, done, reference, infer] {
    const absl::Status start_status = CatchExceptions([&]() -> absl::Status {
      RETURN_IF_ERROR(call.check_cancellation());
      ASSIGN_OR_RETURN(const FoundVersion version, models_.FindVersion(reference));
      return infer(*version.loaded);
    });
    if (!start_status.ok()) done(start_status);
  });
}

absl::Status OpenInference::RunInference(const CallContext& call,
                                         const oip::ModelInferRequest& request,
                                         std::span<const std::string> matrix_columns,
                                         oip::ModelInferResponse& response,
                                         const DoneCallback& done) const {
  ASSIGN_OR_RETURN(const std::string policy, GetStringParameter(request, "policy"));
  ASSIGN_OR_RETURN(std::vector<OutputKind> outputs, SelectOutputs(request, !policy.empty()));
  const auto fill_batch = [&](auto& batch) {
    batch.set_model(FormatVersionReference(request.model_name(), request.model_version()));
    return ReadInputs(request, matrix_columns, *batch.mutable_rows());
  };
  response.set_model_name(request.model_name());
  // Clients reuse `id`, so it is only echoed, and never identifies a logged decision.
  response.set_id(request.id());
  if (policy.empty()) {
    v1::PredictBatchRequest batch;
    RETURN_IF_ERROR(fill_batch(batch));
    DispatchBatch<v1::PredictBatchResponse>(inference_, call, std::move(batch), std::move(outputs),
                                            response, done);
  } else {
    v1::DecideBatchRequest batch;
    RETURN_IF_ERROR(fill_batch(batch));
    batch.set_policy(policy);
    ASSIGN_OR_RETURN(*batch.mutable_request_id(), GetStringParameter(request, "request_id"));
    DispatchBatch<v1::DecideBatchResponse>(inference_, call, std::move(batch), std::move(outputs),
                                           response, done);
  }
  return absl::OkStatus();
}

absl::StatusOr<oip::ModelMetadataResponse> OpenInference::GetModelMetadata(
    const oip::ModelMetadataRequest& request) const {
  const std::string reference = FormatVersionReference(request.name(), request.version());
  ASSIGN_OR_RETURN(const FoundVersion version, models_.FindVersion(reference));
  oip::ModelMetadataResponse metadata;
  metadata.set_name(request.name());
  metadata.set_platform(kPlatform);
  for (const auto& [number, file] : version.snapshot->FindModel(version.model)->files) {
    metadata.add_versions(absl::StrCat(number));
  }
  (*metadata.mutable_properties())["version"] = absl::StrCat(version.number);
  for (const v1::Feature& feature : version.loaded->model->metadata().features()) {
    auto& input = *metadata.add_inputs();
    input.set_name(feature.name());
    input.set_datatype(feature.has_number() ? "FP64" : "BYTES");
    input.add_shape(-1);
    input.add_shape(1);
  }
  DescribeOutputs(version.loaded->model->classes(), metadata);
  return metadata;
}

absl::StatusOr<oip::ModelConfigResponse> OpenInference::GetModelConfig(
    const oip::ModelConfigRequest& request) const {
  const std::string reference = FormatVersionReference(request.name(), request.version());
  ASSIGN_OR_RETURN(const FoundVersion version, models_.FindVersion(reference));
  const int feature_count = std::max(version.loaded->model->metadata().features_size(), 1);
  oip::ModelConfigResponse response;
  response.mutable_config()->set_name(request.name());
  response.mutable_config()->set_platform(kPlatform);
  response.mutable_config()->set_max_batch_size(kMaxTensorCells / feature_count);
  return response;
}

}  // namespace minrisk::server
