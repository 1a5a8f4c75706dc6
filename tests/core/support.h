// Test helpers that build tables, models and requests.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame/frame.h"
#include "core/models/model.h"
#include "gmock/gmock.h"
#include "minrisk/v1/inference.pb.h"
#include "minrisk/v1/model.pb.h"

namespace minrisk {

void ParseJson(const std::string& json, google::protobuf::Message& message);

template <typename Message>
Message FromJson(const std::string& json) {
  Message message;
  ParseJson(json, message);
  return message;
}

// Returns the value of `result`, or throws, which fails the test.
template <typename T>
T UnwrapResult(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

// Matches an InvalidArgument status whose message contains `substring`.
testing::Matcher<absl::Status> IsRejectedWith(const std::string& substring);

// A header and rows of text cells.
using StringTable = std::vector<std::vector<std::string>>;

// Splits `text` at newlines and commas. Quoting is not supported.
StringTable ParseCsv(const std::string& text);
v1::Table ToTable(const StringTable& dataset);
// Returns a frame that owns its cells.
Frame BuildFrame(const v1::Table& table);

// Returns seeded rows with the numeric columns "age" and "income", the categorical column "home",
// missing values in the last two, and the label "y", which is "bad" for about a third.
StringTable MakeApplicants(int rows, uint64_t seed);

// `options` holds v1::TrainOptions fields as JSON, without braces. The label is "y".
absl::StatusOr<v1::Model> TrainOnTable(const StringTable& dataset, const std::string& options = "");

// `row` is a JSON object.
v1::PredictResponse PredictRow(const v1::Model& model, const std::string& row);

// Returns P(`name` | row) for each row of `dataset`, from one batch request.
std::vector<double> PredictClassPosteriors(const v1::Model& model, const StringTable& dataset,
                                           const std::string& name);

// Runs Decide on `request`, a JSON DecideRequest with inline losses.
absl::StatusOr<v1::DecideResponse> DecideRow(const v1::Model& model, const std::string& request);

}  // namespace minrisk
