// Requests a decision on one application from the server at MINRISK_SERVER.
#include <iostream>

#include "client/cpp/client.h"
#include "google/protobuf/util/json_util.h"

int main() {
  constexpr const char* kRequest = R"({"model": "credit", "policy": "lending", "row": {
      "amount": 9000, "income": 68000, "debt_ratio": 0.18, "months_employed": 96,
      "late_payments": 0, "bureau_score": null, "purpose": "car", "housing": "mortgage"}})";
  minrisk::v1::DecideRequest request;
  if (!google::protobuf::util::JsonStringToMessage(kRequest, &request).ok()) return 1;

  const auto decision = minrisk::Client().Decide(request);
  if (!decision.ok()) {
    std::cerr << decision.status() << '\n';
    return 1;
  }
  std::cout << decision->action() << ' ' << decision->posterior().at("bad") << '\n';
}
