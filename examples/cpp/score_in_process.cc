// Decides one application with no server: score_in_process MODEL.json POLICY.json
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "core/decision/answer.h"
#include "google/protobuf/util/json_util.h"

namespace {

template <typename Message>
Message ParseJson(const std::istream& file) {
  std::ostringstream json;
  json << file.rdbuf();
  Message message;
  const auto status = google::protobuf::util::JsonStringToMessage(json.str(), &message);
  if (!status.ok()) throw std::invalid_argument(status.ToString());
  return message;
}

}  // namespace

int main(int argc, char** argv) {
  namespace v1 = minrisk::v1;
  if (argc != 3) return 2;
  const auto model = minrisk::Model::Load(ParseJson<v1::Model>(std::ifstream(argv[1]))).value();
  const auto policy = minrisk::Policy::Load(ParseJson<v1::Policy>(std::ifstream(argv[2]))).value();
  const auto request = ParseJson<v1::DecideRequest>(std::istringstream(R"({"row": {
      "amount": 9000, "income": 68000, "debt_ratio": 0.18, "months_employed": 96,
      "late_payments": 0, "bureau_score": null, "purpose": "car", "housing": "mortgage"}})"));

  v1::DecideResponse decision;
  if (const absl::Status status = minrisk::Decide(*model, policy, request, decision);
      !status.ok()) {
    std::cerr << status << '\n';
    return 1;
  }
  std::cout << decision.action() << ' ' << decision.posterior().at("bad") << '\n';
}
