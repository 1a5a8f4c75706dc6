// Only this directory includes CLI11, which is slow to compile.
#pragma once

#include <functional>

#include "absl/status/status.h"
#include "client/cpp/client.h"

namespace minrisk::cli {

// The result of parsing a command line.
struct Invocation {
  ClientOptions connection = ClientOptions::FromEnvironment();
  // Empty after a usage error or a help request, whose output has already been printed.
  std::function<absl::Status(const Client&)> run;
  bool has_usage_error = false;
};

Invocation ParseCommandLine(int argc, char** argv);

}  // namespace minrisk::cli
