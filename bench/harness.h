// Helpers for the benchmark programs: message file I/O, and exiting on the first error.
#pragma once

#include <google/protobuf/util/json_util.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>

namespace minrisk::bench {

[[noreturn]] inline void ExitWithError(const std::string& message) {
  std::cerr << message << '\n';
  std::_Exit(EXIT_FAILURE);
}

// Accepts both Abseil and protobuf status types.
void CheckStatus(const auto& status) {
  if (!status.ok()) ExitWithError(status.ToString());
}

template <typename Message>
Message ReadMessage(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  Message message;
  if (!message.ParseFromIstream(&file)) ExitWithError("Cannot read " + path);
  return message;
}

inline void WriteMessage(const google::protobuf::Message& message, const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  if (!message.SerializeToOstream(&file)) ExitWithError("Cannot write " + path);
}

auto GetValueOrExit(auto result) {
  CheckStatus(result.status());
  return *std::move(result);
}

template <typename Message>
Message ReadJson(const char* path) {
  std::ostringstream json;
  json << std::ifstream(path).rdbuf();
  Message message;
  CheckStatus(google::protobuf::util::JsonStringToMessage(json.str(), &message));
  return message;
}

// Prints `message` as one line on standard output.
inline void PrintJson(const google::protobuf::Message& message) {
  std::string json;
  CheckStatus(google::protobuf::util::MessageToJsonString(message, &json));
  std::cout << json << '\n';
}

}  // namespace minrisk::bench
