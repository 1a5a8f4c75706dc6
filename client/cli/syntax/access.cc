#include "client/cli/syntax/grammar.h"

namespace minrisk::cli {

void AddAccessCommands(const CommandGroup& root) {
  const CommandGroup group = root.AddGroup("token", "Create, list and revoke tokens");
  auto& name = group.MakeArgument<std::string>();
  auto& role = group.MakeArgument<std::string>();
  auto& json = group.MakeArgument<bool>();
  CLI::App* create =
      group.AddCommand("create", "Create a token, and print its secret",
                       "token create backend --role decide", CreateToken, name, role);
  AddPositionalArgument(create, "NAME", name, "The name recorded in the audit log")
      ->add_option("--role", role, "decide, train or admin")
      ->required();
  AddJsonFlag(group.AddCommand("list", "List the tokens", "token list", ListTokens, json), json);
  AddPositionalArgument(
      group.AddCommand("delete", "Revoke a token", "token delete backend", DeleteToken, name),
      "NAME", name, "The token's name");
  AddJsonFlag(root.AddCommand("audit", "List who changed or read what, newest first", "audit",
                              ListAuditEvents, json),
              json);
}

}  // namespace minrisk::cli
