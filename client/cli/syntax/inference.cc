#include <limits>

#include "client/cli/syntax/grammar.h"

namespace minrisk::cli {
namespace {

void AddScoringCommands(const CommandGroup& root) {
  auto& arguments = root.MakeArgument<ScoringArguments>();
  CLI::App* predict =
      root.AddCommand("predict", "Print each class's probability for each row",
                      "predict credit@2 applicants.csv", RunPredictCommand, arguments);
  CLI::App* decide = root.AddCommand(
      "decide", "Print the action of minimum expected loss for each row",
      "decide credit applicants.csv --policy lending --prior good=0.95 --prior bad=0.05",
      RunDecideCommand, arguments);
  CLI::App* explain = root.AddCommand(
      "explain", "Print each feature's contribution to each row's log-odds",
      "explain credit applicants.csv --class good --versus bad", RunExplainCommand, arguments);
  CLI::App* density =
      root.AddCommand("density", "Print each row's log density by class, or with its cluster",
                      "density credit applicants.csv", RunDensityCommand, arguments);
  AddPolicyOption(decide, arguments.policy)->required();
  decide->add_flag("--reasons", arguments.reasons, "Add reasons for any but the favourable action");
  decide->add_flag("--unmonitored", arguments.unmonitored,
                   "Exclude these decisions from drift and metrics");
  decide
      ->add_option("--request-id", arguments.request_id,
                   "On a logged model, resume the run with this id: no row is logged twice")
      ->type_name("ID");
  AddRepeatableOption(decide, "--unfetched", arguments.unfetched, "SOURCE",
                      "Decide without this source of the policy, and say whether to buy it");
  CLI::Option* first = explain->add_option("--class", arguments.class_name,
                                           "The class that a positive contribution favours");
  first->needs(explain->add_option("--versus", arguments.versus, "The other class")->needs(first));
  for (CLI::App* command : {predict, decide}) {
    command->add_flag("--score", arguments.score, "Add the score in points");
    command->add_flag("--novelty", arguments.novelty, "Add how unusual the row is");
  }
  for (CLI::App* command : {predict, decide, explain}) AddPriorOptions(command, arguments.priors);
  for (CLI::App* command : {predict, decide, explain, density}) {
    command->add_option("MODEL", arguments.model, kVersionHelp)->required();
    AddFileArgument(command, arguments.file);
    AddRepeatableOption(command, "--keep", arguments.keep, "COLUMN",
                        "A column to copy to the output, beside identifiers");
  }
}

void AddSampleCommand(const CommandGroup& root) {
  auto& arguments = root.MakeArgument<SampleArguments>();
  CLI::App* sample = root.AddCommand("sample", "Draw rows from a model",
                                     "sample credit --count 1000 --class bad > drawn.csv",
                                     RunSampleCommand, arguments);
  sample->add_option("MODEL", arguments.model, kVersionHelp)->required();
  sample->add_option("--count", arguments.count, "How many rows")
      ->check(CLI::Range(int64_t{1}, std::numeric_limits<int64_t>::max()).description(""))
      ->capture_default_str();
  sample->add_option("--seed", arguments.seed, "The same seed produces the same rows")
      ->capture_default_str();
  sample->add_option("--class", arguments.class_name, "The class; by default drawn by the priors");
}

}  // namespace

void AddInferenceCommands(const CommandGroup& root) {
  AddScoringCommands(root);
  AddSampleCommand(root);
}

}  // namespace minrisk::cli
