#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/cli/base/json.h"
#include "client/cli/base/text.h"
#include "client/cli/commands/commands.h"
#include "client/cli/output/table_writer.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"

namespace minrisk::cli {

absl::Status CreateToken(const Client& client, const std::string& name, const std::string& role) {
  v1::Role parsed = v1::ROLE_UNSPECIFIED;
  if (!v1::Role_Parse("ROLE_" + absl::AsciiStrToUpper(role), &parsed)) {
    return InvalidArgumentError("--role is ", QuoteText(role), ". Specify decide, train or admin.");
  }
  ASSIGN_OR_RETURN(const auto created, client.CreateToken(name, parsed));
  std::cout << created.secret() << '\n';
  PrintDiagnostic(
      absl::StrCat("Created token ", name, ". Keep its secret: it cannot be shown again."));
  return absl::OkStatus();
}

absl::Status ListTokens(const Client& client, bool json) {
  ASSIGN_OR_RETURN(const auto list, client.ListTokens());
  if (json) return PrintJson(list);
  TableWriter table({"token", "role", "created", "creator"});
  for (const v1::Token& token : list.tokens()) {
    table.AddText(token.name()).AddText(FormatEnumName(v1::Role_descriptor(), token.role()));
    table.AddText(FormatTime(token.create_time())).AddText(token.creator());
  }
  return table.FlushBuffer();
}

absl::Status DeleteToken(const Client& client, const std::string& name) {
  RETURN_IF_ERROR(client.DeleteToken(name));
  PrintDiagnostic(absl::StrCat("Revoked token ", name, "."));
  return absl::OkStatus();
}

absl::Status ListAuditEvents(const Client& client, bool json) {
  ASSIGN_OR_RETURN(const auto list, client.ListAuditEvents());
  if (json) return PrintJson(list);
  TableWriter table({"time", "actor", "action", "subject"});
  for (const v1::AuditEvent& event : list.events()) {
    table.AddText(FormatTime(event.event_time())).AddText(event.actor());
    table.AddText(event.action()).AddText(event.subject());
  }
  return table.FlushBuffer();
}

absl::Status CheckHealth(const Client& client) {
  RETURN_IF_ERROR(client.CheckHealth());
  std::cout << "serving\n";
  return absl::OkStatus();
}

}  // namespace minrisk::cli
