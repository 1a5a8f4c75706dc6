#include <cmath>
#include <iostream>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/base/json.h"
#include "client/cli/base/text.h"
#include "client/cli/commands/commands.h"
#include "client/cli/output/table_writer.h"
#include "core/base/status_macros.h"
#include "core/policy/policy.h"
#include "core/schema/cell.h"

namespace minrisk::cli {
namespace {

template <typename Value>
std::map<std::string, Value> SortByKey(const google::protobuf::Map<std::string, Value>& map) {
  return {map.begin(), map.end()};
}

// Formats `loss` as "500", "0.6 * amount" or "10 - 0.1 * amount".
std::string FormatLoss(const google::protobuf::Value& loss) {
  if (!loss.has_struct_value()) return FormatNumber(loss.number_value());
  auto terms = loss.struct_value().fields();  // Copied so that an absent term defaults to 0.
  const double fixed = terms["fixed"].number_value();
  if (!terms.contains("field")) return FormatNumber(fixed);
  const double rate = terms["per_unit"].number_value();
  const std::string times_field = " * " + terms["field"].string_value();
  if (fixed == 0) return FormatNumber(rate) + times_field;
  return absl::StrCat(FormatNumber(fixed), rate < 0 ? " - " : " + ", FormatNumber(std::abs(rate)),
                      times_field);
}

absl::Status PrintLosses(const v1::Policy& policy) {
  TableWriter table({"action", "class", "loss"}, std::cout, TableWriter::TableFormat::kAligned);
  for (const v1::Action& action : policy.actions()) {
    for (const auto& [name, loss] : SortByKey(action.loss())) {
      table.AddText(action.name()).AddText(name).AddText(FormatLoss(loss));
    }
  }
  return table.FlushBuffer();
}

absl::Status PrintWeights(const v1::Policy& policy) {
  TableWriter table({"class", "loss if misclassified"}, std::cout,
                    TableWriter::TableFormat::kAligned);
  for (const auto& [name, weight] : SortByKey(policy.class_weights())) {
    table.AddText(name).AddText(FormatNumber(weight));
  }
  return table.FlushBuffer();
}

void PrintRanges(const v1::PolicyRevision& revision) {
  for (const v1::ActionRange& range : revision.ranges()) {
    std::cout << EscapeForTerminal(absl::StrCat(range.action(), " where P(", range.class_name(),
                                                ") is from ", range.low(), " to ", range.high(),
                                                " and the rest is ", range.other_class()))
              << "\n";
  }
  if (const std::string& unsure = revision.policy().unsure(); !unsure.empty()) {
    std::cout << EscapeForTerminal(unsure)
              << " for any row with a flag, whatever its probabilities\n";
  }
}

absl::Status PrintReasons(const v1::Policy& policy) {
  if (policy.reasons().empty()) return absl::OkStatus();
  TableWriter table({"feature", "code", "reason"}, std::cout << "\n",
                    TableWriter::TableFormat::kAligned);
  for (const auto& [feature, wording] : SortByKey(policy.reasons())) {
    table.AddText(feature).AddText(wording.code()).AddText(wording.text());
  }
  return table.FlushBuffer();
}

absl::Status PrintSources(const v1::Policy& policy) {
  if (policy.sources().empty()) return absl::OkStatus();
  TableWriter table({"source", "price", "features"}, std::cout << "\n",
                    TableWriter::TableFormat::kAligned);
  for (const v1::Source& source : policy.sources()) {
    table.AddText(source.name()).AddText(FormatNumber(source.price()));
    table.AddText(absl::StrJoin(source.features(), ", "));
  }
  return table.FlushBuffer();
}

}  // namespace

absl::Status PutPolicy(const Client& client, const std::string& name, const std::string& path,
                       bool force) {
  v1::Policy policy;
  RETURN_IF_ERROR(ReadJson(path, policy));
  ASSIGN_OR_RETURN(const v1::PolicyRevision revision, client.PutPolicy(name, policy, force));
  PrintDiagnostic(
      absl::StrCat("Stored ", FormatPinnedName(revision.name(), revision.revision()), "."));
  PrintRanges(revision);
  return absl::OkStatus();
}

absl::Status ListPolicies(const Client& client, bool json) {
  ASSIGN_OR_RETURN(const auto list, client.ListPolicies());
  if (json) return PrintJson(list);
  TableWriter table({"policy", "revision", "created", "actions"});
  for (const v1::PolicyRevision& revision : list.policies()) {
    table.AddText(revision.name()).AddInteger(revision.revision());
    table.AddText(FormatTime(revision.create_time()));
    ASSIGN_OR_RETURN(const Policy policy, Policy::Load(revision.policy()));
    table.AddText(absl::StrJoin(policy.actions(), " "));
  }
  return table.FlushBuffer();
}

absl::Status ShowPolicy(const Client& client, const std::string& policy, bool json) {
  ASSIGN_OR_RETURN(const v1::PolicyRevision revision, client.GetPolicy(policy));
  if (json) return PrintJson(revision);
  if (revision.revision() == 0) {
    std::cout << "This policy is built in. Its action is the most probable class.\n";
    return absl::OkStatus();
  }
  std::cout << EscapeForTerminal(FormatPinnedName(revision.name(), revision.revision()))
            << ", created " << FormatTime(revision.create_time()) << " by "
            << EscapeForTerminal(revision.creator()) << "\n\n";
  const v1::Policy& definition = revision.policy();
  RETURN_IF_ERROR(definition.class_weights().empty() ? PrintLosses(definition)
                                                     : PrintWeights(definition));
  std::cout << "\n";
  PrintRanges(revision);
  const std::string& favourable = definition.favourable();
  std::cout << "The favourable action is "
            << (favourable.empty() ? "the one with the lowest loss" : EscapeForTerminal(favourable))
            << ".\n";
  RETURN_IF_ERROR(PrintReasons(definition));
  return PrintSources(definition);
}

}  // namespace minrisk::cli
