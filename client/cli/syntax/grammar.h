// Shared by the files that define the commands' arguments and help.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "client/cli/commands/commands.h"

namespace minrisk::cli {

inline constexpr const char* kVersionHelp =
    "MODEL (its live version), MODEL@VERSION or MODEL@ALIAS";
inline constexpr const char* kModelHelp = "The model's name";

// Adds subcommands to one level of the command line.
class CommandGroup {
 public:
  struct ParseState {
    std::function<absl::Status(const Client&)> selected_command;
    std::vector<std::shared_ptr<void>> arguments;
  };

  CommandGroup(CLI::App& app, ParseState& state) : app_(app), state_(state) {}

  // Creates a variable that options can bind to. It lives as long as the state.
  template <typename T>
  T& MakeArgument(T value = {}) const {
    const auto argument = std::make_shared<T>(std::move(value));
    state_.arguments.push_back(argument);
    return *argument;
  }

  // Adds a command that calls `run` with a client and with the parsed values of `arguments`.
  template <typename Run, typename... Arguments>
  CLI::App* AddCommand(const char* name, const char* summary, const char* example, Run run,
                       Arguments&... arguments) const {
    return app_.add_subcommand(name, summary)
        ->footer(absl::StrCat("Example:\n  minrisk ", example))
        ->callback([&state = state_, run, &arguments...] {
          state.selected_command = [run, arguments...](const Client& client) {
            return run(client, arguments...);
          };
        });
  }

  CommandGroup AddGroup(const char* name, const char* summary) const {
    return {*app_.add_subcommand(name, summary)->footer(""), state_};
  }

 private:
  CLI::App& app_;
  ParseState& state_;
};

// These two return `command`.
CLI::App* AddPositionalArgument(CLI::App* command, const char* name, std::string& value,
                                const char* help);
CLI::App* AddJsonFlag(CLI::App* command, bool& json);

void AddRepeatableOption(CLI::App* command, const char* name, std::vector<std::string>& values,
                         const char* type, const char* help);
void AddFormatOptions(CLI::App* command, InputFile& file);
void AddFileArgument(CLI::App* command, InputFile& file);
CLI::Option* AddPolicyOption(CLI::App* command, std::string& policy);
void AddPriorOptions(CLI::App* command, PriorArguments& priors);
std::array<CLI::Option*, 2> AddPeriodOptions(CLI::App* command, PeriodArguments& period);

// Each is defined in the source file of the same name, such as train.cc.
void AddTrainCommand(const CommandGroup& root);
void AddInferenceCommands(const CommandGroup& root);
void AddAnalysisCommands(const CommandGroup& root);
void AddRegistryCommands(const CommandGroup& root);
void AddLogCommands(const CommandGroup& root);
void AddAccessCommands(const CommandGroup& root);

}  // namespace minrisk::cli
