// Times one call of the core, from the request message to the response message, with no network.
// Messages are files in protobuf's binary form. Prints the minimum time of a call, in seconds.

#include <google/protobuf/arena.h>
#include <tbb/global_control.h>

#include <functional>
#include <iostream>
#include <map>
#include <string>

#include "bench/harness.h"
#include "bench/timing.h"
#include "core/decision/answer.h"
#include "core/models/model.h"
#include "core/wire/inference.h"
#include "server/base/allocator.h"

namespace minrisk::bench {
namespace {

using google::protobuf::Arena;

struct MessagePaths {
  std::string model;
  std::string request;
  std::string response;
};

// The response is on an arena, as it is in the server.
template <typename Request, typename Response>
double TimeCall(const MessagePaths& paths, const auto& call) {
  const auto model = GetValueOrExit(Model::Load(ReadMessage<v1::Model>(paths.model)));
  const auto request = ReadMessage<Request>(paths.request);
  const auto handle_request = [&] {
    if constexpr (requires { request.losses(); }) {
      return [&, policy = GetValueOrExit(Policy::Load(request.losses()))](Response& response) {
        CheckStatus(call(*model, policy, request, response));
      };
    } else {
      return [&](Response& response) { CheckStatus(call(*model, request, response)); };
    }
  }();
  Response response;
  handle_request(response);
  WriteMessage(response, paths.response);
  return MeasureMinSeconds([&] {
    Arena arena;
    handle_request(*Arena::CreateMessage<Response>(&arena));
  });
}

// Times parsing the serialized model and loading it for scoring.
double TimeLoad(const MessagePaths& paths) {
  const std::string bytes = ReadMessage<v1::Model>(paths.model).SerializeAsString();
  return MeasureMinSeconds([&] {
    v1::Model serialized;
    serialized.ParseFromString(bytes);
    CheckStatus(Model::Load(serialized).status());
  });
}

#define CALL(name, function)                                                              \
  {#name, [](const MessagePaths& call_paths) {                                            \
     return TimeCall<v1::name##Request, v1::name##Response>(                              \
         call_paths, [](auto&... arguments) { return minrisk::function(arguments...); }); \
   }}

double TimeNamedCall(const std::string& name, const MessagePaths& paths) {
  const std::map<std::string, std::function<double(const MessagePaths&)>> calls = {
      CALL(Predict, Predict),       CALL(PredictBatch, Predict),
      CALL(Decide, Decide),         CALL(DecideBatch, Decide),
      CALL(Explain, Explain),       CALL(ExplainBatch, Explain),
      CALL(GetDensity, GetDensity), CALL(GetDensityBatch, GetDensity),
      CALL(Sample, DrawSample),     {"Load", TimeLoad}};
  if (!calls.contains(name)) ExitWithError("There is no call " + name);
  return calls.at(name)(paths);
}

}  // namespace
}  // namespace minrisk::bench

int main(int argc, char** argv) {
  if (argc != 6)
    minrisk::bench::ExitWithError("Usage: time-call CALL THREADS MODEL REQUEST RESPONSE");
  minrisk::server::SetMallocThresholds();
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism,
                                    std::stoi(argv[2]));
  std::cout << minrisk::bench::TimeNamedCall(argv[1], {argv[3], argv[4], argv[5]}) << '\n';
}
