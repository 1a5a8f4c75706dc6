#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "server/base/json_text.h"
#include "server/http/v2_body.h"
#include "server/open_inference/raw.h"

namespace minrisk::server {
namespace {

using InferParameterMap = google::protobuf::Map<std::string, oip::InferParameter>;

bool GetBoolParameter(const InferParameterMap& parameters, const std::string& name,
                      bool default_value) {
  const auto found = parameters.find(name);
  return found == parameters.end() ? default_value : found->second.bool_param();
}

bool IsBinaryRequested(const oip::ModelInferRequest& request, const std::string& output) {
  const bool binary_by_default =
      GetBoolParameter(request.parameters(), "binary_data_output", false);
  for (const auto& requested_output : request.outputs()) {
    if (requested_output.name() == output)
      return GetBoolParameter(requested_output.parameters(), "binary_data", binary_by_default);
  }
  return binary_by_default;
}

// Response parameters are all strings or integers.
std::string FormatParametersAsJson(const InferParameterMap& parameters) {
  std::map<std::string, std::string> members;
  for (const auto& [name, value] : parameters) {
    members[QuoteJsonString(name)] = value.has_string_param()
                                         ? QuoteJsonString(value.string_param())
                                         : absl::StrCat(value.int64_param());
  }
  return absl::StrCat("{", absl::StrJoin(members, ",", absl::PairFormatter(":")), "}");
}

// `datatype` is BYTES, UINT32 or FP64.
void AppendTensorData(absl::string_view datatype, absl::string_view raw, std::string& json) {
  json += '[';
  if (datatype == "BYTES") {
    while (const auto text = ConsumeRawText(raw))
      absl::StrAppend(&json, QuoteJsonString(*text), ",");
  } else if (datatype == "UINT32") {
    for (size_t i = 0; i < raw.size() / sizeof(uint32_t); ++i) {
      absl::StrAppend(&json, ReadRawElement<uint32_t>(raw.data(), i), ",");
    }
  } else {
    for (size_t i = 0; i < raw.size() / sizeof(double); ++i) {
      AppendJsonNumber(ReadRawElement<double>(raw.data(), i), json);
      json += ',';
    }
  }
  if (json.back() == ',') json.pop_back();
  json += ']';
}

}  // namespace

InferBody WriteInferBody(const oip::ModelInferRequest& request,
                         const oip::ModelInferResponse& response) {
  InferBody body;
  absl::StrAppend(&body.json, R"({"model_name":)", QuoteJsonString(response.model_name()),
                  R"(,"model_version":)", QuoteJsonString(response.model_version()), R"(,"id":)",
                  QuoteJsonString(response.id()), R"(,"parameters":)",
                  FormatParametersAsJson(response.parameters()), R"(,"outputs":[)");
  for (int i = 0; i < response.outputs_size(); ++i) {
    const auto& output = response.outputs(i);
    const std::string& raw = response.raw_output_contents(i);
    absl::StrAppend(&body.json, i == 0 ? "" : ",", R"({"name":)", QuoteJsonString(output.name()),
                    R"(,"datatype":)", QuoteJsonString(output.datatype()), R"(,"shape":[)",
                    absl::StrJoin(output.shape(), ","), "],");
    if (IsBinaryRequested(request, output.name())) {
      absl::StrAppend(&body.json, R"("parameters":{"binary_data_size":)", raw.size(), "}");
      body.binary += raw;
      body.has_binary = true;
    } else {
      body.json += R"("data":)";
      AppendTensorData(output.datatype(), raw, body.json);
    }
    body.json += '}';
  }
  body.json += "]}";
  return body;
}

}  // namespace minrisk::server
