#include <algorithm>
#include <iostream>
#include <map>
#include <sstream>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "client/cli/base/json.h"
#include "client/cli/base/text.h"
#include "client/cli/commands/commands.h"
#include "client/cli/output/model_summary.h"
#include "client/cli/output/table_writer.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/schema/cell.h"
#include "proto/limits.h"

namespace minrisk::cli {
namespace {

void PrintAliasMove(const std::string& model, const v1::AliasMove& move) {
  PrintDiagnostic(absl::StrCat(
      model, "@", move.alias(), " is now version ", move.to_version(),
      move.from_version() == 0 ? "" : absl::StrCat(" (was ", move.from_version(), ")"), "."));
}

// Returns an empty string if `number` is 0, which means no version.
std::string FormatVersionCell(int64_t number) { return number == 0 ? "" : absl::StrCat(number); }

absl::Status ListVersions(const Client& client, const std::string& model, bool json) {
  ASSIGN_OR_RETURN(const auto list, client.ListVersions(model));
  if (json) return PrintJson(list);
  TableWriter table({"version", "family", "features", "created", "aliases"});
  for (const v1::Version& version : list.versions()) {
    table.AddInteger(version.number()).AddText(version.outline().family());
    table.AddInteger(version.outline().features_size()).AddText(FormatTime(version.create_time()));
    table.AddText(absl::StrJoin(version.aliases(), " "));
  }
  return table.FlushBuffer();
}

}  // namespace

void PrintStoredVersion(const v1::Version& version) {
  const std::string name = FormatPinnedName(version);
  const bool live = std::ranges::contains(version.aliases(), "live");
  PrintDiagnostic(live ? absl::StrCat("Stored ", name, ", which is live.")
                       : absl::StrCat("Stored ", name,
                                      ", which is not live. To serve it: minrisk model promote ",
                                      name));
}

absl::StatusOr<v1::Model> FetchParameters(const Client& client, const v1::Version& version) {
  v1::Model model;
  if (version.contains_rows()) return model;
  std::ostringstream json;
  RETURN_IF_ERROR(client.ExportModel(FormatPinnedName(version), json));
  RETURN_IF_ERROR(ParseJson(json.str(), FormatPinnedName(version), model));
  return model;
}

absl::Status ListModels(const Client& client, const std::string& name, bool json) {
  if (!name.empty()) return ListVersions(client, name, json);
  ASSIGN_OR_RETURN(const auto list, client.ListModels());
  if (json) return PrintJson(list);
  TableWriter table({"model", "latest_version", "aliases"});
  for (const v1::RegisteredModel& model : list.models()) {
    const std::map<std::string, int64_t> aliases(model.aliases().begin(), model.aliases().end());
    table.AddText(model.name()).AddInteger(model.latest_version());
    table.AddText(absl::StrJoin(aliases, " ", absl::PairFormatter("=")));
  }
  return table.FlushBuffer();
}

absl::Status ShowModel(const Client& client, const std::string& model, bool json) {
  ASSIGN_OR_RETURN(const v1::Version version, client.GetVersion(model));
  if (json) return PrintJson(version);
  const v1::Model& metadata = version.outline();
  TableWriter properties({"model", FormatPinnedName(version)}, std::cout,
                         TableWriter::TableFormat::kAligned);
  properties.AddText("aliases").AddText(absl::StrJoin(version.aliases(), " "));
  properties.AddText("family").AddText(metadata.family());
  properties.AddText("created").AddText(FormatTime(version.create_time()));
  properties.AddText("creator").AddText(version.creator());
  properties.AddText("sha256").AddText(version.checksum());
  properties.AddText("bytes").AddInteger(version.size_bytes());
  if (metadata.has_training()) {
    if (HasLabel(metadata))
      properties.AddText("label").AddText(metadata.training().options().label());
    properties.AddText("rows").AddText(FormatNumber(metadata.training().rows()));
  }
  RETURN_IF_ERROR(properties.FlushBuffer());
  if (version.contains_rows()) {
    std::cout << "This model contains its training rows: an export discloses them.\n";
  }
  return PrintModelSummary(metadata, std::cout << "\n");
}

absl::Status ShowHistory(const Client& client, const std::string& model, bool json) {
  ASSIGN_OR_RETURN(const auto list, client.ListAliasMoves(model));
  if (json) return PrintJson(list);
  TableWriter table({"time", "alias", "from_version", "to_version", "move", "mover"});
  for (const v1::AliasMove& move : list.moves()) {
    const char* const move_kind = move.to_version() == 0 ? "delete" : "promote";
    table.AddText(FormatTime(move.move_time())).AddText(move.alias());
    table.AddText(FormatVersionCell(move.from_version()))
        .AddText(FormatVersionCell(move.to_version()));
    table.AddText(move.rollback() ? "rollback" : move_kind).AddText(move.mover());
  }
  return table.FlushBuffer();
}

absl::Status PromoteVersion(const Client& client, const std::string& version,
                            const std::string& alias, bool force) {
  if (!absl::StrContains(version, '@')) {
    return InvalidArgumentError("name the version to promote, as in ", version,
                                "@2. To see them: ", "minrisk model list ", version);
  }
  ASSIGN_OR_RETURN(const v1::Version chosen, client.GetVersion(version));
  v1::PromoteRequest request;
  request.set_model(chosen.model());
  request.set_version(chosen.number());
  request.set_alias(alias);
  request.set_force(force);
  ASSIGN_OR_RETURN(const v1::AliasMove move, client.Promote(request));
  PrintAliasMove(chosen.model(), move);
  const std::vector<std::string> reserved_aliases = {"live", "challenger"};
  const std::string suggestion = FormatSpellingHint(move.alias(), reserved_aliases);
  if (move.from_version() == 0 && !suggestion.empty() &&
      !std::ranges::contains(reserved_aliases, move.alias())) {
    PrintDiagnostic("That alias is new." + suggestion);
  }
  return absl::OkStatus();
}

absl::Status RollBackAlias(const Client& client, const std::string& model, const std::string& alias,
                           bool force) {
  v1::RollbackRequest request;
  request.set_model(model);
  request.set_alias(alias);
  request.set_force(force);
  ASSIGN_OR_RETURN(const v1::AliasMove move, client.Rollback(request));
  PrintAliasMove(model, move);
  return absl::OkStatus();
}

absl::Status ExportModel(const Client& client, const std::string& model) {
  return client.ExportModel(model, std::cout);
}

absl::Status ImportModel(const Client& client, const std::string& model, const std::string& path) {
  if (GetFileSize(path) > kMaxImportBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat(path, ": the file is larger than an import's limit of ", kMaxImportBytes >> 20,
                     " MiB. Remove the JSON's white space, or use a smaller model."));
  }
  ASSIGN_OR_RETURN(const auto json, OpenInput(path));
  ASSIGN_OR_RETURN(const v1::Version version, client.ImportModel(model, *json));
  PrintStoredVersion(version);
  return absl::OkStatus();
}

absl::Status DeleteTarget(const Client& client, const std::string& target, bool force) {
  const size_t separator_index = target.find('@');
  const auto erase = [&](auto request, absl::string_view resource_type) -> absl::Status {
    request.set_model(target.substr(0, separator_index));
    RETURN_IF_ERROR(client.Delete(request));
    PrintDiagnostic(absl::StrCat("Deleted the ", resource_type, " ", target, "."));
    return absl::OkStatus();
  };
  if (separator_index == std::string::npos) {
    v1::DeleteModelRequest request;
    request.set_force(force);
    return erase(request, "model");
  }
  if (int64_t number = 0; absl::SimpleAtoi(target.substr(separator_index + 1), &number)) {
    v1::DeleteVersionRequest request;
    request.set_version(number);
    return erase(request, "version");
  }
  v1::DeleteAliasRequest request;
  request.set_alias(target.substr(separator_index + 1));
  return erase(request, "alias");
}

}  // namespace minrisk::cli
