#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/base/json.h"
#include "client/cli/base/text.h"
#include "client/cli/commands/commands.h"
#include "client/cli/output/table_writer.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"

namespace minrisk::cli {
namespace {

// Conventional thresholds of the population stability index (PSI).
constexpr double kModeratePsi = 0.1;
constexpr double kLargePsi = 0.25;

const char* ClassifyShift(const v1::Shift& shift) {
  if (!shift.has_psi()) return "too few rows";
  if (shift.psi() < kModeratePsi) return "stable";
  return shift.psi() < kLargePsi ? "moderate shift" : "large shift";
}

std::string FormatBinName(const v1::ShiftBin& bin) {
  switch (bin.kind()) {
    case v1::BIN_KIND_LEVEL:
      return QuoteText(bin.level());
    case v1::BIN_KIND_OTHER_LEVELS:
      return "rare levels";
    case v1::BIN_KIND_UNSEEN:
      return "unseen levels";
    case v1::BIN_KIND_MISSING:
      return "missing";
    default:
      if (!bin.has_low()) return bin.has_high() ? absl::StrCat("below ", bin.high()) : "any number";
      if (!bin.has_high()) return absl::StrCat("above ", bin.low());
      return absl::StrCat(bin.low(), " to ", bin.high());
  }
}

// Formats the bin with the largest PSI term among those whose fraction of rows increased.
std::string FormatLargestIncrease(const v1::Shift& shift, bool is_score) {
  if (shift.psi() < kModeratePsi) return "";
  const v1::ShiftBin& bin = *std::ranges::max_element(shift.bins(), {}, [](const auto& candidate) {
    return candidate.share() > candidate.training_share() ? candidate.term() : 0;
  });
  return absl::StrFormat("%s%s: %.1f%% of rows, was %.1f%%", is_score ? "P(bad) " : "",
                         FormatBinName(bin), 100 * bin.share(), 100 * bin.training_share());
}

// Prints the score's shift, then the features' in descending order of PSI.
absl::Status PrintShifts(const v1::Drift& drift) {
  if (drift.rows() < drift.rows_needed()) {
    PrintDiagnostic(absl::StrCat("PSI needs ", drift.rows_needed(),
                                 " rows: with fewer, sampling noise looks like drift."));
  }
  TableWriter table({"of", "psi", "reading", "where"});
  const auto add_row = [&](const v1::Shift& shift, bool is_score) {
    table.AddText(is_score ? "(score)" : shift.name());
    shift.has_psi() ? table.AddNumber(shift.psi()) : table.AddText("");
    table.AddText(ClassifyShift(shift)).AddText(FormatLargestIncrease(shift, is_score));
  };
  if (drift.has_score()) add_row(drift.score(), /*is_score=*/true);
  std::vector<v1::Shift> features(drift.features().begin(), drift.features().end());
  std::ranges::stable_sort(features, std::greater(), &v1::Shift::psi);
  for (const v1::Shift& feature : features) add_row(feature, /*is_score=*/false);
  return table.FlushBuffer();
}

absl::Status ShowFileDrift(const Client& client, const std::string& model, const InputFile& file,
                           bool json) {
  ASSIGN_OR_RETURN(const v1::Version version, client.GetVersion(model));
  const std::string pinned = FormatPinnedName(version);
  std::vector<ColumnPlan> plans;
  for (const v1::Feature& feature : version.outline().features()) {
    plans.push_back(PlanFeature(version.outline(), feature));
  }
  ASSIGN_OR_RETURN(auto csv, OpenColumns(file, plans, plans.size()));
  TableReader rows(std::move(csv), plans, file.decimal_mark);
  const auto response = client.MeasureDrift(pinned, [&] { return rows.ReadChunk(); });
  if (!response.ok()) return rows.AddLineLocations(response.status());
  if (json) return PrintJson(*response);
  PrintDiagnostic(absl::StrCat(FormatCount(response->drift().rows(), "row"),
                               ", against the training rows of ", pinned, "."));
  return PrintShifts(response->drift());
}

}  // namespace

absl::Status ShowDrift(const Client& client, const std::string& model, const InputFile& file,
                       int hours, bool json) {
  if (!file.path.empty()) return ShowFileDrift(client, model, file, json);
  v1::GetDriftRequest request;
  request.set_model(model);
  request.set_hours(hours);
  ASSIGN_OR_RETURN(const v1::GetDriftResponse response, client.GetDrift(request));
  if (json) return PrintJson(response);
  PrintDiagnostic(absl::StrCat("Version ", response.model_version(), " decided ",
                               FormatCount(response.drift().rows(), "row"), " since ",
                               FormatTime(response.start_time()), "."));
  return PrintShifts(response.drift());
}

}  // namespace minrisk::cli
