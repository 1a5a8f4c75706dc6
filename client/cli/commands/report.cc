// The report command: collects the data for one version and writes it as HTML.
#include <fstream>
#include <iostream>

#include "client/cli/base/text.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/pinned_policy.h"
#include "client/cli/output/table_writer.h"
#include "client/cli/report/sections.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"

namespace minrisk::cli {
namespace {

// Returns the file name of `path`, so that the report does not disclose directory names.
std::string GetBaseName(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// Fills the fields of `report_data` that depend only on the model, not on an input file.
absl::Status FetchModelDiagnostics(const Client& client, const std::vector<std::string>& plane,
                                   const Policy* losses, report::ReportData& report_data) {
  const v1::Version& version = report_data.version;
  ASSIGN_OR_RETURN(report_data.feature_effects, report::FetchFeatureEffects(client, version));
  const auto extents = report::ListNumericExtents(report_data.model(), report_data.feature_effects);
  ASSIGN_OR_RETURN(report_data.plane, report::ChoosePlane(report_data.model(), extents, plane));
  if (report_data.plane) {
    ASSIGN_OR_RETURN(report_data.regions,
                     report::FetchRegions(client, version, *report_data.plane, losses));
  }
  ASSIGN_OR_RETURN(report_data.densities, report::FetchDensities(client, version, extents));
  ASSIGN_OR_RETURN(v1::Model parameters, FetchParameters(client, version));
  report_data.generative = parameters.generative();
  if (auto card = MakePointsCard(version, std::move(parameters)); card.ok()) {
    report_data.points = *std::move(card);
  }
  return absl::OkStatus();
}

absl::StatusOr<report::ReportData> CollectReportData(const Client& client,
                                                     EvaluateArguments arguments,
                                                     const std::vector<std::string>& plane) {
  report::ReportData report_data;
  ASSIGN_OR_RETURN(report_data.version, client.GetVersion(arguments.model));
  arguments.model = FormatPinnedName(report_data.version);
  PinnedPolicy pinned;
  if (!arguments.policy.empty()) {
    ASSIGN_OR_RETURN(pinned,
                     PinnedPolicy::ResolveRevision(client, arguments.policy, report_data.model()));
    if (!HasLabel(report_data.model()))
      return InvalidArgumentError("--policy needs a model with a label.");
    if (!pinned.reference.empty()) arguments.policy = pinned.reference;
    report_data.policy = pinned.policy;
    report_data.policy_name = GetBaseName(arguments.policy);
  }
  const bool has_losses = pinned.definition.ByteSizeLong() > 0;
  RETURN_IF_ERROR(
      FetchModelDiagnostics(client, plane, has_losses ? &pinned.policy : nullptr, report_data));
  if (const std::string& path = arguments.file.path; !path.empty()) {
    report_data.data_name = path == "-" ? "standard input" : GetBaseName(path);
    ASSIGN_OR_RETURN(report_data.evaluation, RunEvaluation(client, arguments));
  }
  return report_data;
}

}  // namespace

absl::Status RunReportCommand(const Client& client, const EvaluateArguments& arguments,
                              const std::vector<std::string>& plane, std::string path) {
  ASSIGN_OR_RETURN(const report::ReportData report_data,
                   CollectReportData(client, arguments, plane));
  const report::Html page = report::RenderPage(report_data);
  if (path == "-") return FlushOutput(std::cout << page.markup());
  if (path.empty()) path = report_data.version.model() + ".html";
  std::ofstream file(path);
  RETURN_IF_ERROR(PrependLocation(path, FlushOutput(file << page.markup())));
  PrintDiagnostic(absl::StrCat("Wrote ", path, "."));
  return absl::OkStatus();
}

}  // namespace minrisk::cli
