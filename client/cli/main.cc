// Runs one command. The exit code is 0 on success, 1 on failure and 2 for a usage error.
#include <iostream>

#include "absl/strings/str_cat.h"
#include "client/cli/base/text.h"
#include "client/cli/output/table_writer.h"
#include "client/cli/syntax/parser.h"

namespace minrisk::cli {
namespace {

int RunInvocation(const Invocation& invocation) {
  if (!invocation.run) return invocation.has_usage_error ? 2 : 0;
  absl::Status status = invocation.run(Client(invocation.connection));
  status.Update(FlushOutput(std::cout));
  if (status.ok()) return 0;
  PrintDiagnostic(
      absl::StrCat("minrisk: ", absl::StatusCodeToString(status.code()), ": ", status.message()));
  if (IsConnectionFailure(status)) {
    PrintDiagnostic(
        "Start a server with minrisk-server, or name one with --server or MINRISK_SERVER.");
    PrintDiagnostic("If it runs, match its TLS with --ca, --cert and --key, or with --plaintext.");
  }
  if (absl::IsDeadlineExceeded(status)) PrintDiagnostic("To wait longer, use --timeout SECONDS.");
  return 1;
}

}  // namespace
}  // namespace minrisk::cli

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  return minrisk::cli::RunInvocation(minrisk::cli::ParseCommandLine(argc, argv));
}
