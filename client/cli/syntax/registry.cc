#include "client/cli/syntax/grammar.h"

namespace minrisk::cli {
namespace {

void AddModelCommands(const CommandGroup& group) {
  auto& name = group.MakeArgument<std::string>();
  auto& path = group.MakeArgument<std::string>();
  auto& alias = group.MakeArgument<std::string>("live");
  auto& force = group.MakeArgument<bool>();
  auto& json = group.MakeArgument<bool>();
  AddJsonFlag(group.AddCommand("list", "List the models, or one model's versions",
                               "model list credit", ListModels, name, json),
              json)
      ->add_option("MODEL", name, "The model whose versions to list");
  AddPositionalArgument(AddJsonFlag(group.AddCommand("show", "Describe a version",
                                                     "model show credit@2", ShowModel, name, json),
                                    json),
                        "MODEL", name, kVersionHelp);
  AddPositionalArgument(group.AddCommand("points", "Print a scorecard as a table of points",
                                         "model points credit@2", ShowPoints, name),
                        "MODEL", name, kVersionHelp);
  AddPositionalArgument(
      AddJsonFlag(group.AddCommand("history", "List a model's promotions and rollbacks",
                                   "model history credit", ShowHistory, name, json),
                  json),
      "MODEL", name, kModelHelp);

  CLI::App* promote =
      group.AddCommand("promote", "Serve a version", "model promote credit@2 --alias staging",
                       PromoteVersion, name, alias, force);
  AddPositionalArgument(promote, "MODEL@VERSION", name,
                        "The version, by its number or by an alias");
  CLI::App* rollback = group.AddCommand("rollback", "Undo the latest promotion",
                                        "model rollback credit", RollBackAlias, name, alias, force);
  for (CLI::App* command : {promote, AddPositionalArgument(rollback, "MODEL", name, kModelHelp)}) {
    command->add_option("--alias", alias, "The alias to move")->capture_default_str();
    command->add_flag("--force", force, "Even if the version is incompatible with its callers");
  }

  AddPositionalArgument(group.AddCommand("export", "Print a version as JSON",
                                         "model export credit@2 > credit.json", ExportModel, name),
                        "MODEL", name, kVersionHelp);
  CLI::App* load = group.AddCommand("import", "Store a JSON model as a new version",
                                    "model import credit credit.json", ImportModel, name, path);
  AddPositionalArgument(load, "MODEL", name, kModelHelp)
      ->add_option("FILE", path, "A JSON file")
      ->required();
  CLI::App* erase = group.AddCommand("delete", "Erase a model, a version or an alias",
                                     "model delete credit@1", DeleteTarget, name, force);
  AddPositionalArgument(erase, "TARGET", name,
                        "MODEL with all its versions, MODEL@VERSION, or just MODEL@ALIAS")
      ->add_flag("--force", force, "Erase a whole model although it is being served");
}

void AddPolicyCommands(const CommandGroup& group) {
  auto& name = group.MakeArgument<std::string>();
  auto& path = group.MakeArgument<std::string>();
  auto& force = group.MakeArgument<bool>();
  auto& json = group.MakeArgument<bool>();
  CLI::App* put =
      group.AddCommand("put", "Store a policy's next revision",
                       "policy put lending policy.json\n\nwhere policy.json is\n"
                       R"(  {"actions": [{"name": "approve", "loss": {"good": -20, "bad": 500}},)"
                       "\n"
                       R"(               {"name": "reject", "loss": {"good": 1, "bad": 0}}]})",
                       PutPolicy, name, path, force);
  AddPositionalArgument(put, "NAME", name, "The policy's name")
      ->add_option("FILE", path, "A JSON file")
      ->required();
  put->add_flag("--force", force, "Even if the policy is incompatible with its models");
  AddJsonFlag(group.AddCommand("list", "List the policies", "policy list", ListPolicies, json),
              json);
  CLI::App* show = group.AddCommand("show", "Describe a policy", "policy show lending@1",
                                    ShowPolicy, name, json);
  AddPositionalArgument(AddJsonFlag(show, json), "NAME", name,
                        "NAME (its latest revision) or NAME@REVISION");
}

void AddJobCommands(const CommandGroup& group) {
  auto& job_id = group.MakeArgument<int64_t>();
  auto& json = group.MakeArgument<bool>();
  AddJsonFlag(group.AddCommand("list", "List the jobs, newest first", "job list", ListJobs, json),
              json);
  for (CLI::App* command :
       {group.AddCommand("watch", "Wait for a job, and fail if it does", "job watch 7", WatchJob,
                         job_id),
        group.AddCommand("cancel", "Stop a job", "job cancel 7", CancelJob, job_id)}) {
    command->add_option("JOB", job_id, "The job's number")->required();
  }
}

}  // namespace

void AddRegistryCommands(const CommandGroup& root) {
  AddModelCommands(root.AddGroup("model", "List, promote, export and import models"));
  AddPolicyCommands(root.AddGroup("policy", "Store and show loss policies"));
  AddJobCommands(root.AddGroup("job", "List, watch and cancel jobs"));
}

}  // namespace minrisk::cli
