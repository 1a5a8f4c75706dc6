#include <algorithm>

#include "client/cli/syntax/grammar.h"

namespace minrisk::cli {
namespace {

void AddEvaluateOptions(CLI::App* command, EvaluateArguments& arguments) {
  command->add_option("--against", arguments.against, "A version to compare it with")
      ->type_name("MODEL@VERSION");
  AddPriorOptions(command, arguments.priors);
  v1::EvaluateOptions& options = arguments.options;
  const auto add_column = [&](const char* name, std::string* column, const char* help) {
    command->add_option(name, *column, help)->type_name("COLUMN");
  };
  add_column("--label", options.mutable_label(), "The true classes; by default as in training");
  add_column("--weight", options.mutable_weight(), "Row weights");
  add_column("--group", options.mutable_group(), "Cross-validate, with each value in one fold");
  add_column("--time", options.mutable_time(), "Retrain on the earlier rows; score the latest");
  command
      ->add_option_function<int>(
          "--folds", [&options](int folds) { options.set_folds(folds); },
          "Cross-validate in this many folds")
      ->type_name("K");
  command->add_option_function<double>(
      "--latest", [&options](double fraction) { options.set_latest(fraction); },
      "With --time, the fraction of the rows to score; by default 0.2");
  command
      ->add_option_function<std::vector<std::string>>(
          "--audit",
          [&options](const std::vector<std::string>& names) {
            options.mutable_audit()->Assign(names.begin(), names.end());
          },
          "A column to group the metrics by; by default as in training")
      ->type_name("COLUMN")
      ->allow_extra_args(false);
}

void AddEvaluateCommand(const CommandGroup& root) {
  auto& arguments = root.MakeArgument<EvaluateArguments>();
  auto& json = root.MakeArgument<bool>();
  CLI::App* evaluate = root.AddCommand(
      "evaluate", "Evaluate a version on labelled rows",
      "evaluate credit@2 loans.csv --policy lending --time applied_on --against credit",
      RunEvaluateCommand, arguments, json);
  AddJsonFlag(evaluate, json)->add_option("MODEL", arguments.model, kVersionHelp)->required();
  AddFileArgument(evaluate, arguments.file);
  CLI::Option* file = evaluate->get_option("FILE")->required(false);
  CLI::Option* logged =
      evaluate
          ->add_flag("--logged", arguments.logged, "Use the logged decisions that have outcomes")
          ->excludes(file);
  for (CLI::Option* option : AddPeriodOptions(evaluate, arguments.period)) option->needs(logged);
  evaluate->parse_complete_callback([file, logged] {
    if (file->empty() && logged->empty()) throw CLI::RequiredError("FILE or --logged");
  });
  AddPolicyOption(evaluate, arguments.policy);
  AddEvaluateOptions(evaluate, arguments);
}

void AddReportCommand(const CommandGroup& root) {
  auto& arguments = root.MakeArgument<EvaluateArguments>();
  auto& plane = root.MakeArgument<std::vector<std::string>>();
  auto& path = root.MakeArgument<std::string>();
  CLI::App* report =
      root.AddCommand("report", "Write an HTML report of a version's metrics and features",
                      "report credit@2 loans.csv --policy lending --folds 5 -o review.html",
                      RunReportCommand, arguments, plane, path);
  report->add_option("MODEL", arguments.model, kVersionHelp)->required();
  report->add_option("-o,--output", path, "By default MODEL.html; - for standard output")
      ->type_name("FILE");
  AddPolicyOption(report, arguments.policy);
  AddRepeatableOption(report, "--plane", plane, "FEATURE",
                      "Twice: the numeric features of the decision region plot");
  CLI::Option* file =
      report->add_option("FILE", arguments.file.path, "Labelled rows to evaluate it on")
          ->type_name("FILE");
  const std::vector<CLI::Option*> report_options = report->get_options();
  AddFormatOptions(report, arguments.file);
  AddEvaluateOptions(report, arguments);
  for (CLI::Option* option : report->get_options()) {
    if (!std::ranges::contains(report_options, option)) option->needs(file);
  }
}

void AddDriftCommand(const CommandGroup& root) {
  auto& file = root.MakeArgument<InputFile>();
  auto& name = root.MakeArgument<std::string>();
  auto& hours = root.MakeArgument<int>();
  auto& json = root.MakeArgument<bool>();
  CLI::App* drift =
      root.AddCommand("drift", "Compare recent decisions, or a file, with the training rows",
                      "drift credit --hours 168", ShowDrift, name, file, hours, json);
  AddJsonFlag(drift, json)->add_option("MODEL", name, kVersionHelp)->required();
  AddFileArgument(drift, file);
  drift->add_option("--hours", hours, "By default 24, or more if those hold too few rows")
      ->excludes(drift->get_option("FILE")->required(false));
}

}  // namespace

void AddAnalysisCommands(const CommandGroup& root) {
  AddEvaluateCommand(root);
  AddReportCommand(root);
  AddDriftCommand(root);
}

}  // namespace minrisk::cli
