#include "client/cli/output/model_summary.h"

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/base/text.h"
#include "client/cli/base/versions.h"
#include "client/cli/output/evaluation.h"
#include "client/cli/output/rounding.h"
#include "client/cli/output/table_writer.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"

namespace minrisk::cli {
namespace {

// An imported model's training summary is not validated, so `index` may be out of range.
double GetValueOrNan(const google::protobuf::RepeatedField<double>& values, int index) {
  return index < values.size() ? values[index] : std::numeric_limits<double>::quiet_NaN();
}

std::string FormatFeatureType(const v1::Feature& feature) {
  if (!feature.unit().empty()) return absl::StrCat("number, in ", feature.unit());
  if (feature.has_number()) return "number";
  if (feature.has_text()) return "text";
  return absl::StrCat("category, ", FormatCount(feature.category().levels_size(), "level"));
}

absl::Status PrintColumnRoles(const v1::Model& metadata, std::ostream& out) {
  TableWriter table({"column", "read as", "a missing value is"}, out,
                    TableWriter::TableFormat::kAligned);
  for (const v1::Feature& feature : metadata.features()) {
    table.AddText(feature.name()).AddText(FormatFeatureType(feature));
    table.AddText(feature.missing_is_evidence() ? "used as evidence" : "flagged");
  }
  const auto add_row = [&](const std::string& name, const char* role,
                           const char* missing_handling) {
    if (!name.empty()) table.AddText(name).AddText(role).AddText(missing_handling);
  };
  const v1::TrainOptions& options = metadata.training().options();
  add_row(options.label(), "label", "left out");
  add_row(options.weight(), "weight", "an error");
  for (const std::string& name : options.audit()) add_row(name, "audit groups", "");
  for (const std::string& name : options.ignore()) add_row(name, "ignored", "");
  return table.FlushBuffer();
}

void PrintClasses(const v1::Model& metadata, std::ostream& out) {
  constexpr int kMaxShownClasses = 12;
  const int shown_count = std::min(metadata.classes_size(), kMaxShownClasses);
  out << "Classes, with their priors:";
  for (int i = 0; i < shown_count; ++i) {
    out << absl::StrCat(i == 0 ? " " : ", ", EscapeForTerminal(QuoteText(metadata.classes(i))), " ",
                        metadata.priors(i));
  }
  if (const int omitted_count = metadata.classes_size() - shown_count; omitted_count > 0)
    out << ", and " << omitted_count << " more";
  out << "\nThe good class, which a high score indicates: "
      << EscapeForTerminal(QuoteText(metadata.good_class())) << "\n";
}

absl::Status PrintFamilyComparison(const v1::TrainingSummary& training, std::ostream& out) {
  if (training.comparison().empty()) return absl::OkStatus();
  const bool has_cost = training.comparison(0).has_cost();
  std::vector<std::string> header = {"family", "log loss", "AUC"};
  if (has_cost) header.emplace_back("cost per row");
  TableWriter table = StartTable("Out-of-fold metrics, the selected family first", header, out);
  for (const v1::Contender& candidate : training.comparison()) {
    table.AddText(candidate.family())
        .AddText(FormatFixed(candidate.log_loss(), 4))
        .AddText(FormatFixed(candidate.auc(), 4));
    if (has_cost) table.AddText(FormatFixed(candidate.cost(), 4));
  }
  return table.FlushBuffer();
}

absl::Status PrintDiscriminants(const v1::Model& metadata, std::ostream& out) {
  const auto& discriminants = metadata.training().discriminants();
  if (discriminants.empty()) return absl::OkStatus();
  std::vector<std::string> header = {"term", "per"};
  for (const v1::Discriminant& discriminant : discriminants)
    header.push_back(discriminant.class_name());
  TableWriter table = StartTable("Each class's log-score, before calibration", header, out);
  table.AddText("(offset)").AddText("");
  for (const v1::Discriminant& discriminant : discriminants) table.AddNumber(discriminant.offset());
  for (int numeric_index = 0; const v1::Feature& feature : metadata.features()) {
    if (!feature.has_number()) continue;
    table.AddText(feature.name())
        .AddText(feature.number().knots().empty() ? "original unit" : "normal score");
    for (const v1::Discriminant& discriminant : discriminants) {
      table.AddNumber(GetValueOrNan(discriminant.coefficients(), numeric_index));
    }
    ++numeric_index;
  }
  RETURN_IF_ERROR(table.FlushBuffer());
  if (!discriminants[0].quadratic().empty()) {
    out << "The quadratic terms are in model show --json.\n";
  }
  if (std::ranges::any_of(metadata.features(), &v1::Feature::has_category)) {
    out << "Categories add their own terms.\n";
  }
  return absl::OkStatus();
}

absl::Status PrintEmTraces(const v1::Model& metadata, std::ostream& out) {
  if (metadata.training().traces().empty()) return absl::OkStatus();
  std::vector<std::string> header = {"iterations", "first", "last"};
  if (HasLabel(metadata)) header.insert(header.begin(), "class");
  TableWriter table = StartTable("EM's penalised log-likelihood per row", header, out);
  for (const v1::Curve& trace : metadata.training().traces()) {
    if (trace.y().empty()) continue;
    if (HasLabel(metadata)) table.AddText(trace.name());
    table.AddInteger(trace.y_size() - 1)
        .AddText(FormatFixed(trace.y(0), 4))
        .AddText(FormatFixed(*trace.y().rbegin(), 4));
  }
  return table.FlushBuffer();
}

absl::Status PrintLeaveOneOutCurve(const v1::Curve& curve, std::ostream& out) {
  if (curve.x().empty()) return absl::OkStatus();
  constexpr int kPointsPerSide = 4;
  const auto chosen =
      static_cast<int>(std::ranges::lower_bound(curve.x(), curve.chosen()) - curve.x().begin());
  const int first = std::max(0, chosen - kPointsPerSide);
  const int end = std::min(curve.x_size(), chosen + kPointsPerSide + 1);
  std::vector<std::string> header = {curve.name()};
  for (int i = first; i < end; ++i) header.push_back(absl::StrFormat("%.4g", curve.x(i)));
  TableWriter table = StartTable(
      absl::StrFormat("Leave-one-out, around the chosen %s of %.4g", curve.name(), curve.chosen()),
      header, out);
  table.AddText("loss");
  for (int i = first; i < end; ++i) table.AddText(FormatFixed(GetValueOrNan(curve.y(), i), 4));
  return table.FlushBuffer();
}

}  // namespace

absl::Status PrintModelSummary(const v1::Model& metadata, std::ostream& out) {
  const v1::TrainingSummary& training = metadata.training();
  RETURN_IF_ERROR(PrintColumnRoles(metadata, out));
  if (HasLabel(metadata)) PrintClasses(metadata, out);
  if (HasLabel(metadata) && training.has_out_of_fold()) {
    out << "Out of fold: " << FormatMetricsLine(training.out_of_fold()) << "\n";
  }
  if (!training.data_hash().empty()) {
    out << "Data hash: " << EscapeForTerminal(training.data_hash()) << "\n";
  }
  for (const std::string& warning : training.notes()) out << EscapeForTerminal(warning) << "\n";
  RETURN_IF_ERROR(PrintFamilyComparison(training, out));
  RETURN_IF_ERROR(PrintDiscriminants(metadata, out));
  RETURN_IF_ERROR(PrintEmTraces(metadata, out));
  return PrintLeaveOneOutCurve(training.leave_one_out(), out);
}

}  // namespace minrisk::cli
