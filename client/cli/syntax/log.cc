#include "client/cli/syntax/grammar.h"

namespace minrisk::cli {

void AddLogCommands(const CommandGroup& root) {
  const CommandGroup group =
      root.AddGroup("log", "Keep, replay and erase decisions, and report outcomes");
  auto& period = group.MakeArgument<PeriodArguments>();
  auto& file = group.MakeArgument<InputFile>();
  auto& name = group.MakeArgument<std::string>();
  auto& decision_id = group.MakeArgument<std::string>();
  auto& retention = group.MakeArgument<std::string>();
  auto& label = group.MakeArgument<std::string>();
  auto& force = group.MakeArgument<bool>();
  auto& json = group.MakeArgument<bool>();
  auto& withdraw = group.MakeArgument<bool>();
  static constexpr bool kOn = true;
  static constexpr bool kOff = false;
  const auto add = [&](const char* verb, const char* summary, const char* example, auto run,
                       auto&... arguments) {
    return AddPositionalArgument(group.AddCommand(verb, summary, example, run, name, arguments...),
                                 "MODEL", name, kModelHelp);
  };
  for (CLI::App* command : {add("on", "Log a model's decisions", "log on credit --retention 400d",
                                SetLogging, kOn, retention, force),
                            add("off", "Stop logging; retain existing decisions", "log off credit",
                                SetLogging, kOff, retention, force)}) {
    command->add_option("--retention", retention, "How long to keep each, such as 400d or 12h");
    command->add_flag("--force", force, "Even if a shorter retention erases decisions");
  }
  add("status", "Show whether a model is logged", "log status credit", ShowLogging);
  AddPeriodOptions(
      AddJsonFlag(add("list", "List decisions, oldest first", "log list credit --since 2030-01-31",
                      ListDecisions, period, json),
                  json),
      period);
  for (CLI::App* command : {add("show", "Print a decision's request and response as JSON",
                                "log show credit 7f3a9c", ShowDecision, decision_id),
                            add("replay", "Decide again, and fail if the response differs",
                                "log replay credit 7f3a9c", ReplayDecision, decision_id),
                            add("erase", "Permanently erase a decision", "log erase credit 7f3a9c",
                                EraseDecision, decision_id)}) {
    command->add_option("ID", decision_id, "The decision's id")->required();
  }
  CLI::App* outcomes = add("outcomes", "Report decisions' true classes",
                           "log outcomes credit repaid.csv", ReportOutcomes, file, label, withdraw);
  outcomes->add_option("FILE", file.path, "A table with a column decision_id, or -")->required();
  AddFormatOptions(outcomes, file);
  outcomes->add_option("--label", label, "The column of true classes, if not that of training")
      ->type_name("COLUMN");
  outcomes->add_flag("--withdraw", withdraw, "Let an empty cell undo an earlier report");
}

}  // namespace minrisk::cli
