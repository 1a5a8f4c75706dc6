#include "server/open_inference/outputs.h"

#include <algorithm>
#include <array>
#include <functional>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "core/base/errors.h"
#include "server/base/json_text.h"
#include "server/open_inference/raw.h"

namespace minrisk::server {
namespace {

using Columns = google::protobuf::RepeatedPtrField<v1::Column>;
using enum OutputKind;

struct OutputSpec {
  const char* name;
  const char* datatype;
};

// Indexed by OutputKind.
constexpr std::array kOutputSpecs = {OutputSpec{"posterior", "FP64"}, OutputSpec{"flags", "UINT32"},
                                     OutputSpec{"action", "BYTES"}, OutputSpec{"risks", "FP64"},
                                     OutputSpec{"decision_id", "BYTES"}};
constexpr std::array kDefaultOutputs = {kPosterior, kFlags, kAction, kRisks};

bool RequiresPolicy(OutputKind output) { return output != kPosterior && output != kFlags; }

template <typename Tensor>
void SetTensorMetadata(OutputKind output, int64_t row_count, int64_t width, Tensor& tensor) {
  const OutputSpec& spec = kOutputSpecs[static_cast<size_t>(output)];
  tensor.set_name(spec.name);
  tensor.set_datatype(spec.datatype);
  tensor.add_shape(row_count);
  tensor.add_shape(width);
}

// A parameter cannot be a list, so the names are encoded as a JSON array in a string.
template <typename Items, typename NameGetter = std::identity>
std::string FormatNamesAsJson(const Items& items, NameGetter get_name = {}) {
  const auto append = [&](std::string* json, const auto& item) {
    *json += QuoteJsonString(std::invoke(get_name, item));
  };
  return absl::StrCat("[", absl::StrJoin(items, ",", append), "]");
}

// Returns the buffer for the tensor's raw contents.
std::string& AddTensor(OutputKind output, int64_t row_count, int64_t width,
                       oip::ModelInferResponse& response) {
  SetTensorMetadata(output, row_count, width, *response.add_outputs());
  return *response.add_raw_output_contents();
}

void AddMatrix(OutputKind output, size_t row_count, const Columns& columns,
               oip::ModelInferResponse& response) {
  const size_t width = columns.size();
  std::string& raw = AddTensor(output, row_count, width, response);
  raw.resize(row_count * width * sizeof(double));
  for (size_t c = 0; c < width; ++c) {
    const double* values = columns[static_cast<int>(c)].numbers().values().data();
    for (size_t row = 0; row < row_count; ++row) {
      std::memcpy(&raw[(row * width + c) * sizeof(double)], &values[row], sizeof(double));
    }
  }
}

// Adds an output common to predictions and decisions.
template <typename BatchResponse>
void AddPrediction(OutputKind output, const BatchResponse& batch_response,
                   oip::ModelInferResponse& response) {
  const size_t row_count = batch_response.flags_size();
  if (output == kPosterior) {
    AddMatrix(output, row_count, batch_response.posterior(), response);
  } else {
    AddTensor(output, row_count, 1, response)
        .assign(reinterpret_cast<const char*>(batch_response.flags().data()),
                row_count * sizeof(uint32_t));
  }
}

template <typename BatchResponse>
void AddParameters(const BatchResponse& batch_response, oip::ModelInferResponse& response) {
  response.set_model_version(absl::StrCat(batch_response.model_version()));
  auto& parameters = *response.mutable_parameters();
  // Duplicated as a parameter, since the kserve client drops the field.
  parameters["model_version"].set_int64_param(batch_response.model_version());
  parameters["classes"].set_string_param(
      FormatNamesAsJson(batch_response.posterior(), &v1::Column::name));
}

}  // namespace

void DescribeOutputs(std::span<const std::string> classes, oip::ModelMetadataResponse& metadata) {
  SetTensorMetadata(kPosterior, -1, std::ssize(classes), *metadata.add_outputs());
  SetTensorMetadata(kFlags, -1, 1, *metadata.add_outputs());
  SetTensorMetadata(kAction, -1, 1, *metadata.add_outputs());
  SetTensorMetadata(kRisks, -1, -1, *metadata.add_outputs());
  (*metadata.mutable_properties())["classes"] = FormatNamesAsJson(classes);
}

absl::StatusOr<std::vector<OutputKind>> SelectOutputs(const oip::ModelInferRequest& request,
                                                      bool has_policy) {
  std::vector<OutputKind> selected;
  for (const auto& requested_output : request.outputs()) {
    const auto* spec = std::ranges::find(kOutputSpecs, requested_output.name(), &OutputSpec::name);
    if (spec == kOutputSpecs.end()) {
      return InvalidArgumentError("there is no output ", QuoteText(requested_output.name()),
                                  ". Request posterior, flags, action, risks or decision_id.");
    }
    const auto output = static_cast<OutputKind>(spec - kOutputSpecs.begin());
    if (!absl::c_linear_search(selected, output)) selected.push_back(output);
  }
  if (has_policy || std::ranges::none_of(selected, RequiresPolicy)) return selected;
  if (std::ranges::is_permutation(selected, kDefaultOutputs)) return std::vector<OutputKind>();
  return InvalidArgumentError(
      R"(action, risks and decision_id need the parameter "policy". Name a stored )",
      R"(policy, or "zero_one" for the most probable class.)");
}

void WriteOutputs(const v1::PredictBatchResponse& batch_response, std::vector<OutputKind> selected,
                  oip::ModelInferResponse& response) {
  if (selected.empty()) selected = {kPosterior, kFlags};
  for (const OutputKind output : selected) AddPrediction(output, batch_response, response);
  AddParameters(batch_response, response);
}

void WriteOutputs(const v1::DecideBatchResponse& batch_response, std::vector<OutputKind> selected,
                  oip::ModelInferResponse& response) {
  const bool is_logged = !batch_response.decision_ids().empty();
  if (selected.empty()) {
    selected.assign(kDefaultOutputs.begin(), kDefaultOutputs.end());
    if (is_logged) selected.push_back(kDecisionId);
  }
  const int row_count = batch_response.flags_size();
  for (const OutputKind output : selected) {
    if (output == kRisks) {
      AddMatrix(output, row_count, batch_response.risks(), response);
    } else if (output == kAction) {
      std::string& raw = AddTensor(output, row_count, 1, response);
      for (const int32_t code : batch_response.actions().codes()) {
        AppendRawText(batch_response.actions().dictionary(code), raw);
      }
    } else if (output == kDecisionId) {
      std::string& raw = AddTensor(output, row_count, 1, response);
      for (int row = 0; row < row_count; ++row) {
        AppendRawText(is_logged ? batch_response.decision_ids(row) : absl::string_view(), raw);
      }
    } else {
      AddPrediction(output, batch_response, response);
    }
  }
  AddParameters(batch_response, response);
  auto& parameters = *response.mutable_parameters();
  parameters["policy_revision"].set_int64_param(batch_response.policy_revision());
  parameters["actions"].set_string_param(
      FormatNamesAsJson(batch_response.risks(), &v1::Column::name));
}

}  // namespace minrisk::server
