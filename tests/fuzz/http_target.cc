// Fuzz target for the server's codecs: protobuf JSON, and Open Inference bodies and tensors.

#include "core/wire/frames.h"
#include "google/protobuf/wrappers.pb.h"
#include "minrisk/v1/decision_log.pb.h"
#include "minrisk/v1/registry.pb.h"
#include "minrisk/v1/training.pb.h"
#include "server/http/json.h"
#include "server/http/v2_body.h"
#include "server/open_inference/outputs.h"
#include "tests/core/support.h"
#include "tests/fuzz/target.h"

namespace minrisk::fuzz {
namespace {

using google::protobuf::BytesValue;
using google::protobuf::Message;
namespace oip = ::inference;

BytesValue MakeBytesValue(absl::string_view bytes) {
  BytesValue value;
  value.set_value(std::string(bytes));
  return value;
}

// Checks that a message parsed from `text` is unchanged by a JSON round trip.
bool CheckJson(const Message& prototype, const std::string& text) {
  const std::unique_ptr<Message> parsed(prototype.New());
  if (!IsAccepted(server::ReadJson(text, *parsed))) return false;
  RequireSerializable(*parsed);
  const std::string written = server::WriteJson(*parsed);
  const std::unique_ptr<Message> reparsed(prototype.New());
  RequireOk(server::ReadJson(written, *reparsed));
  RequireInvariant(server::WriteJson(*reparsed) == written, "JSON round-trips unchanged");
  return true;
}

template <typename Request>
void AddJsonSeed(FuzzTarget& target, absl::string_view text) {
  target.AddSeed([](const BytesValue& body) { return CheckJson(Request(), body.value()); },
                 MakeBytesValue(text));
}

bool CheckTensors(const oip::ModelInferRequest& request) {
  IsAccepted(server::SelectOutputs(request, request.parameters().contains("policy")).status());
  v1::Table table;
  const std::vector<std::string> matrix_columns = {"age", "income"};
  if (!IsAccepted(server::ReadInputs(request, matrix_columns, table))) return false;
  RequireSerializable(table);
  return IsAccepted(CountRows(table).status());
}

bool CheckInferBody(const BytesValue& json, const BytesValue& binary) {
  oip::ModelInferRequest request;
  return IsAccepted(server::ReadInferBody(json.value(), binary.value(), request)) &&
         CheckTensors(request);
}

FuzzTarget MakeHttpTarget() {
  FuzzTarget target;
  AddJsonSeed<v1::DecideRequest>(target, R"({"model": "credit@2", "withReasons": true,
      "row": {"age": 4e1, "home": "caf\u00e9\n", "gap": null, "more": [true, {"a": []}]},
      "priors": {"good": 0.9, "bad": "0.1"}, "unfetched": ["bureau"],
      "losses": {"actions": [{"name": "a", "loss": {"bad": {"fixed": -1}, "good": 0}}]}})");
  AddJsonSeed<v1::TrainRequest>(target, R"({"rows": {"row_offset": "12", "columns": [
      {"name": "x", "numbers": {"values": [1.5, "NaN", "-Infinity"]}},
      {"name": "y", "texts": {"dictionary": ["a"], "codes": [0, -1, 0.0]}}]},
      "options": {"settings": {"seed": 18446744073709551615, "kernel": "KERNEL_QUARTIC",
                               "monotone": {"x": 1}}}})");
  AddJsonSeed<v1::ImportModelRequest>(target, R"({"model": "m", "json": "e30="})");
  AddJsonSeed<v1::SetLoggingRequest>(target, R"({"enabled": false, "retention": "86400.5s"})");
  AddJsonSeed<v1::ListDecisionsRequest>(target, R"({"start_time": "2030-01-31T12:00:00+01:00"})");

  target.AddSeed(CheckInferBody,
                 MakeBytesValue(R"({"id": "1", "parameters": {"policy": "p", "n": 1, "b": true},
      "inputs": [{"data": [[1, 2.5], [null, -3e2]], "name": "x", "shape": [2, 2], "datatype": "FP32"},
                 {"name": "home", "shape": [2], "datatype": "BYTES", "data": ["own", 1]},
                 {"name": "new", "shape": [2, 1], "datatype": "BOOL", "data": [true, null]}],
      "outputs": [{"name": "action", "parameters": {"binary_data": true}}], "other": [{}]})"),
                 MakeBytesValue(""));
  target.AddSeed(CheckInferBody, MakeBytesValue(R"({"inputs": [
      {"name": "a", "shape": [1], "datatype": "FP16", "parameters": {"binary_data_size": 2}},
      {"name": "b", "shape": [1], "datatype": "BYTES", "parameters": {"binary_data_size": 6}}]})"),
                 MakeBytesValue({"\0\x3c\2\0\0\0ok", 8}));

  target.AddSeed(CheckTensors, FromJson<oip::ModelInferRequest>(R"({"inputs": [
      {"name": "x", "shape": [1, 2], "datatype": "FP64", "contents": {"fp64_contents": [1, 2]}},
      {"name": "i", "shape": [1], "datatype": "INT8", "contents": {"int_contents": [-1]}},
      {"name": "u", "shape": [1], "datatype": "UINT64", "contents": {"uint64_contents": [1]}},
      {"name": "b", "shape": [1], "datatype": "BOOL", "contents": {"bool_contents": [true]}},
      {"name": "t", "shape": [1], "datatype": "BYTES", "contents": {"bytes_contents": ["b2s="]}}],
      "outputs": [{"name": "posterior"}]})"));
  target.AddSeed(CheckTensors, FromJson<oip::ModelInferRequest>(R"({"inputs": [
      {"name": "x", "shape": [1, 2], "datatype": "BF16"},
      {"name": "i", "shape": [1], "datatype": "INT32"},
      {"name": "b", "shape": [1], "datatype": "BOOL"},
      {"name": "t", "shape": [1], "datatype": "BYTES"}],
      "raw_input_contents": ["gD8AQA==", "AQAAAA==", "AQ==", "AgAAAG9r"]})"));
  return target;
}

const TargetRegistration kHttp("http", MakeHttpTarget);

}  // namespace
}  // namespace minrisk::fuzz
