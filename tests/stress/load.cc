// Repeats one decision request through the C++ client until EOF on standard input, then prints one
// line per call. See load.py, which runs it.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "client/cpp/client.h"

namespace minrisk::stress {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::chrono::minutes kMaxRunDuration(10);

struct CallRecord {
  Seconds start;
  Seconds latency;
  absl::StatusCode code;
  int64_t version;
  double p_bad;
};

double GetBadProbability(const v1::DecideResponse& response) {
  return response.posterior().at("bad");
}

// Uses the first row. The model's first class must be "bad".
double GetBadProbability(const v1::DecideBatchResponse& response) {
  return response.posterior(0).numbers().values(0);
}

// If `rate` > 0, call i is scheduled at i / rate and its latency is measured from then, so a stall
// is included in every call that it delays. If `rate` is 0, each thread runs a closed loop.
template <typename Request>
std::vector<std::vector<CallRecord>> GenerateLoad(const char* request_path, int thread_count,
                                                  double rate) {
  Request request;
  std::ifstream file(request_path, std::ios::binary);
  request.ParseFromIstream(&file);
  const Client client;
  client.CheckHealth().IgnoreError();  // Connects.

  const Clock::time_point begin = Clock::now();
  std::atomic<int> started_count = 0;
  const auto call_until = [&](const std::stop_token& stop, std::vector<CallRecord>& calls) {
    while (Clock::now() - begin < kMaxRunDuration) {
      const auto scheduled_time =
          begin + (rate > 0 ? Seconds(started_count++ / rate) : Clock::now() - begin);
      std::this_thread::sleep_until(scheduled_time);
      if (stop.stop_requested()) return;
      const auto response = client.Decide(request);
      calls.push_back({.start = scheduled_time.time_since_epoch(),
                       .latency = Clock::now() - scheduled_time,
                       .code = response.status().code(),
                       .version = response.ok() ? response->model_version() : 0,
                       .p_bad = response.ok() ? GetBadProbability(*response) : 0});
    }
  };

  std::vector<std::vector<CallRecord>> calls(thread_count);
  std::stop_source stop;
  std::vector<std::jthread> threads;
  threads.reserve(calls.size());
  for (auto& thread_calls : calls)
    threads.emplace_back(call_until, stop.get_token(), std::ref(thread_calls));
  std::cout << "started\n" << std::flush;
  std::cin.get();
  stop.request_stop();
  threads.clear();
  return calls;
}

}  // namespace
}  // namespace minrisk::stress

int main(int argc, char** argv) {
  if (argc != 5) {
    std::cerr << "Usage: stress-load Decide|DecideBatch REQUEST_FILE THREADS CALLS_PER_SECOND\n";
    return 2;
  }
  const auto run = std::string(argv[1]) == "Decide"
                       ? minrisk::stress::GenerateLoad<minrisk::v1::DecideRequest>
                       : minrisk::stress::GenerateLoad<minrisk::v1::DecideBatchRequest>;
  std::cout.precision(17);
  for (const auto& calls : run(argv[2], std::stoi(argv[3]), std::stod(argv[4]))) {
    for (const auto& call : calls) {
      std::cout << call.start.count() << ' ' << call.latency.count() << ' ' << call.code << ' '
                << call.version << ' ' << call.p_bad << '\n';
    }
  }
}
