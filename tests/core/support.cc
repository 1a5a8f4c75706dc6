#include "tests/core/support.h"

#include <cmath>
#include <random>

#include "absl/strings/str_split.h"
#include "core/base/status_macros.h"
#include "core/decision/answer.h"
#include "core/frame/frame_builder.h"
#include "core/schema/cell.h"
#include "core/training/train.h"
#include "core/wire/frames.h"
#include "google/protobuf/util/json_util.h"

namespace minrisk {
namespace {

void ThrowIfError(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

}  // namespace

void ParseJson(const std::string& json, google::protobuf::Message& message) {
  const auto status = google::protobuf::util::JsonStringToMessage(json, &message);
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

testing::Matcher<absl::Status> IsRejectedWith(const std::string& substring) {
  return testing::ResultOf(
      [](const absl::Status& status) {
        return absl::StrCat(absl::StatusCodeToString(status.code()), ": ", status.message());
      },
      testing::AllOf(testing::StartsWith("INVALID_ARGUMENT"), testing::HasSubstr(substring)));
}

StringTable ParseCsv(const std::string& text) {
  StringTable dataset;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    dataset.push_back(absl::StrSplit(line, ','));
  }
  return dataset;
}

v1::Table ToTable(const StringTable& dataset) {
  v1::Table table;
  for (size_t j = 0; j < dataset[0].size(); ++j) {
    v1::Column& column = *table.add_columns();
    column.set_name(dataset[0][j]);
    v1::Texts& texts = *column.mutable_texts();
    for (size_t i = 1; i < dataset.size(); ++i) {
      texts.add_codes(texts.dictionary_size());
      texts.add_dictionary(dataset[i][j]);
    }
  }
  return table;
}

Frame BuildFrame(const v1::Table& table) {
  FrameBuilder builder;
  ThrowIfError(builder.AppendRows(UnwrapResult(MakeFrame(table))));
  return std::move(builder).BuildFrame();
}

StringTable MakeApplicants(int rows, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  const auto draw_bernoulli = [&](double p) { return std::bernoulli_distribution(p)(random); };
  StringTable dataset = {{"age", "income", "home", "y"}};
  for (int i = 0; i < rows; ++i) {
    const bool bad = i % 3 == 0;
    const double age = (draw_bernoulli(0.5) ? 30 : 55) - (bad ? 6 : 0) + 5 * normal(random);
    const double income = std::exp(10 + age / 100 - (bad ? 0.5 : 0) + 0.4 * normal(random));
    const char* const home = draw_bernoulli(bad ? 0.7 : 0.3) ? "rent" : "own";
    dataset.push_back({FormatNumber(age),
                       draw_bernoulli(bad ? 0.3 : 0.05) ? "" : FormatNumber(income),
                       draw_bernoulli(0.02) ? "" : home, bad ? "bad" : "good"});
  }
  return dataset;
}

absl::StatusOr<v1::Model> TrainOnTable(const StringTable& dataset, const std::string& options) {
  const Frame table = BuildFrame(ToTable(dataset));
  auto parsed = FromJson<v1::TrainOptions>("{" + options + "}");
  if (!parsed.no_label()) parsed.set_label("y");
  return TrainModel(table, parsed);
}

v1::PredictResponse PredictRow(const v1::Model& model, const std::string& row) {
  v1::PredictRequest request;
  ParseJson(row, *request.mutable_row());
  v1::PredictResponse response;
  ThrowIfError(Predict(*UnwrapResult(Model::Load(model)), request, response));
  return response;
}

std::vector<double> PredictClassPosteriors(const v1::Model& model, const StringTable& dataset,
                                           const std::string& name) {
  v1::PredictBatchRequest request;
  *request.mutable_rows() = ToTable(dataset);
  v1::PredictBatchResponse response;
  ThrowIfError(Predict(*UnwrapResult(Model::Load(model)), request, response));
  for (const v1::Column& column : response.posterior()) {
    const auto& values = column.numbers().values();
    if (column.name() == name) return {values.begin(), values.end()};
  }
  throw std::runtime_error("no class " + name);
}

absl::StatusOr<v1::DecideResponse> DecideRow(const v1::Model& model, const std::string& request) {
  const auto parsed = FromJson<v1::DecideRequest>(request);
  ASSIGN_OR_RETURN(const Policy policy, Policy::Load(parsed.losses()));
  v1::DecideResponse response;
  RETURN_IF_ERROR(Decide(*UnwrapResult(Model::Load(model)), policy, parsed, response));
  return response;
}

}  // namespace minrisk
