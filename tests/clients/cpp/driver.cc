// The C++ driver: see ../driver.py. This client takes and returns API messages, so adapter.py
// builds the requests and unpacks the responses.

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <string>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/client.h"
#include "google/protobuf/util/json_util.h"
#include "google/rpc/error_details.pb.h"

namespace minrisk {
namespace {

template <typename Request>
Request ParseRequest(const std::string& json) {
  Request request;
  if (!google::protobuf::util::JsonStringToMessage(json, &request).ok()) std::abort();
  return request;
}

std::string FormatJson(const google::protobuf::Message& message) {
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(message, &json).ok()) std::abort();
  return json;
}

template <typename Response>
std::string FormatResponse(const absl::StatusOr<Response>& response) {
  if (response.ok()) return absl::StrCat(R"({"response":)", FormatJson(*response), "}");
  const absl::Status& status = response.status();
  v1::Error error;
  error.set_code(static_cast<int>(status.code()));
  error.set_message(std::string(status.message()));
  google::rpc::BadRequest details;
  const auto payload = status.GetPayload("type.googleapis.com/google.rpc.BadRequest");
  if (payload && !details.ParseFromString(std::string(*payload))) std::abort();
  return absl::StrCat(R"({"error":)", FormatJson(error), R"(,"details":)", FormatJson(details),
                      "}");
}

absl::StatusOr<v1::Version> CopyModel(const Client& client, const std::string& model) {
  std::stringstream json;
  if (absl::Status status = client.ExportModel(model, json); !status.ok()) return status;
  return client.ImportModel("copy", json);
}

std::string DispatchCall(const Client& client, const std::string& method, const std::string& json) {
  if (method == "predict")
    return FormatResponse(client.Predict(ParseRequest<v1::PredictRequest>(json)));
  if (method == "decide")
    return FormatResponse(client.Decide(ParseRequest<v1::DecideRequest>(json)));
  if (method == "predictBatch")
    return FormatResponse(client.Predict(ParseRequest<v1::PredictBatchRequest>(json)));
  if (method == "decideBatch")
    return FormatResponse(client.Decide(ParseRequest<v1::DecideBatchRequest>(json)));
  return FormatResponse(CopyModel(client, ParseRequest<v1::ExportModelRequest>(json).model()));
}

}  // namespace
}  // namespace minrisk

// Each input line is a method name followed by its JSON request.
int main(int /*argc*/, char** argv) {
  minrisk::ClientOptions options = minrisk::ClientOptions::FromEnvironment();
  options.timeout = std::chrono::milliseconds(std::stoi(argv[1]));
  const minrisk::Client client(options);
  for (std::string method, json; std::getline(std::cin >> method, json);) {
    std::cout << minrisk::DispatchCall(client, method, json) << '\n' << std::flush;
  }
}
