#include "client/cli/syntax/parser.h"

#include <chrono>
#include <fstream>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/base/text.h"
#include "client/cli/syntax/grammar.h"
#include "core/base/errors.h"

namespace minrisk::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  minrisk train credit loans.csv --label outcome
  minrisk policy put lending policy.json
  minrisk decide credit applicants.csv --policy lending > decisions.csv
  minrisk model promote credit@2

MINRISK_TOKEN holds the token, if the server needs one. Each command has its own --help.)";

// Formats an error for the unrecognized `argument`, suggesting the closest command or option.
std::string FormatUnexpectedArgument(const CLI::App& app, const std::string& argument) {
  const CLI::App* command = &app;
  while (!command->get_subcommands().empty()) command = command->get_subcommands().front();
  const std::string text = absl::StrCat(QuoteText(argument), " was not expected.");
  std::vector<std::string> valid_names;
  for (const CLI::App* child : command->get_subcommands({})) {
    valid_names.push_back(child->get_name());
    for (const CLI::App* grandchild : child->get_subcommands({})) {
      if (grandchild->get_name() != argument) continue;
      return absl::StrCat(text, " Did you mean ", QuoteText(valid_names.back() + " " + argument),
                          "?");
    }
  }
  for (const CLI::Option* option : command->get_options())
    valid_names.push_back(option->get_name());
  return text + FormatSpellingHint(argument, valid_names);
}

class CommandLineParser {
 public:
  CommandLineParser() {
    app_.footer(kExamples)->require_subcommand(0, 1)->fallthrough();
    app_.set_version_flag("--version", "minrisk " MINRISK_VERSION);
    AddConnectionOptions(invocation_.connection);
    const CommandGroup root(app_, state_);
    AddTrainCommand(root);
    AddInferenceCommands(root);
    AddAnalysisCommands(root);
    AddRegistryCommands(root);
    AddLogCommands(root);
    AddAccessCommands(root);
    root.AddCommand("health", "Exit with 0 if the server is serving, else 1", "health",
                    CheckHealth);
  }

  Invocation ParseInvocation(int argc, char** argv) {
    for (const char* argument : std::span(argv, argc).subspan(1)) {
      if (IsUtf8(argument) || std::ifstream(argument)) continue;  // A path may have any bytes.
      return ReportUsageError(absl::StrCat("the argument ", argument, " is not UTF-8."));
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return {};
    } catch (const CLI::ParseError& error) {
      const std::vector<std::string> unknown = app_.remaining(/*recurse=*/true);
      return ReportUsageError(unknown.empty() ? error.what()
                                              : FormatUnexpectedArgument(app_, unknown.front()));
    }
    invocation_.run = state_.selected_command;
    invocation_.has_usage_error = !invocation_.run;
    if (invocation_.has_usage_error) std::cerr << app_.help();
    invocation_.connection.timeout = std::chrono::seconds(timeout_seconds_);
    return invocation_;
  }

 private:
  static Invocation ReportUsageError(absl::string_view reason) {
    PrintDiagnostic(absl::StrCat("minrisk: ", reason, "\nSee --help."));
    Invocation invocation;
    invocation.has_usage_error = true;
    return invocation;
  }

  void AddConnectionOptions(ClientOptions& connection) {
    const auto add = [&](const char* name, const char* variable, auto& value, const char* type,
                         const char* help) {
      return app_.add_option(name, value, help)->type_name(type)->envname(variable);
    };
    add("--server", "MINRISK_SERVER", connection.server, "HOST:PORT", "The server to call")
        ->capture_default_str();
    add("--ca", "MINRISK_CA", connection.ca, "FILE",
        "CA certificates to trust instead of the system's");
    add("--cert", "MINRISK_CERT", connection.cert, "FILE",
        "This client's certificate, for mutual TLS");
    add("--key", "MINRISK_KEY", connection.key, "FILE", "Its private key");
    app_.add_flag("--plaintext", connection.plaintext, "Use no TLS, even beyond loopback")
        ->envname("MINRISK_PLAINTEXT");
    add("--timeout", "MINRISK_TIMEOUT", timeout_seconds_, "SECONDS",
        "How long to wait for each response")
        ->check(CLI::Range(1, 86400).description(""))
        ->capture_default_str();
  }

  CLI::App app_{"Trains Bayes classifiers, and decides by least expected loss.", "minrisk"};
  Invocation invocation_;
  int timeout_seconds_ = 300;
  CommandGroup::ParseState state_;
};

}  // namespace

Invocation ParseCommandLine(int argc, char** argv) {
  return CommandLineParser().ParseInvocation(argc, argv);
}

}  // namespace minrisk::cli
