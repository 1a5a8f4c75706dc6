#include "client/cli/output/evaluation.h"

#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/base/text.h"
#include "client/cli/output/rounding.h"
#include "core/base/status_macros.h"

namespace minrisk::cli {
namespace {

std::string FormatRowWeight(double rows) { return absl::StrFormat("%.10g", rows); }

// Returns the name and value of each summary metric. The names are the same for versions evaluated
// on the same rows.
std::vector<std::pair<std::string, std::string>> FormatSummaryMetrics(
    const v1::Assessment& assessment) {
  const v1::Metrics& metrics = assessment.metrics();
  const auto ranking = [&](double value) {
    return metrics.has_auc() ? FormatFixed(value, 4) : "-";
  };
  std::vector<std::pair<std::string, std::string>> lines = {
      {"rows", FormatRowWeight(metrics.rows())},
      {"bad rate", FormatPercent(metrics.bad_rate())},
      {"AUC", ranking(metrics.auc())},
      {"Gini", ranking(metrics.gini())},
      {"KS", ranking(metrics.ks())},
      {"log loss", FormatFixed(metrics.log_loss(), 4)},
      {"log loss of the prior", FormatFixed(metrics.prior_log_loss(), 4)},
      {"Brier", FormatFixed(metrics.brier(), 4)},
      {"accuracy", FormatPercent(metrics.accuracy())}};
  if (!assessment.has_outcomes()) return lines;
  const v1::Outcomes& outcomes = assessment.outcomes();
  lines.insert(
      lines.end(),
      {{"expected loss per row", FormatFixed(outcomes.expected_loss(), 4)},
       {"realised loss per row (negative: profit)", FormatFixed(outcomes.realised_loss(), 4)},
       {"with the best constant action", FormatFixed(outcomes.baseline_loss(), 4)},
       {"approval rate", FormatPercent(outcomes.approval_rate())},
       {"flagged", FormatPercent(outcomes.flagged_rate())}});
  return lines;
}

absl::Status PrintSummaryMetrics(const v1::Evaluation& evaluation, std::ostream& out) {
  std::vector<std::string> header = {""};
  std::vector<std::vector<std::pair<std::string, std::string>>> columns;
  for (const v1::Assessment& assessment : evaluation.assessments()) {
    header.push_back(assessment.model());
    columns.push_back(FormatSummaryMetrics(assessment));
  }
  TableWriter table(header, out, TableWriter::TableFormat::kAligned);
  for (size_t line = 0; line < columns.front().size(); ++line) {
    table.AddText(columns.front()[line].first);
    for (const auto& column : columns) table.AddText(column[line].second);
  }
  return table.FlushBuffer();
}

absl::Status PrintDifferences(const v1::Evaluation& evaluation, std::ostream& out) {
  if (evaluation.differences().empty()) return absl::OkStatus();
  TableWriter table = StartTable(
      absl::StrCat(evaluation.assessments(0).model(), " minus ", evaluation.assessments(1).model()),
      {"metric", "difference", "95% interval", ""}, out);
  for (const v1::Difference& difference : evaluation.differences()) {
    const std::optional<int> better = FindBetterAssessment(difference);
    const char* const comparison = better == 0 ? "better" : "worse";
    table.AddText(difference.metric()).AddText(FormatFixed(difference.value(), 4));
    table.AddText(
        absl::StrCat(FormatFixed(difference.low(), 4), " to ", FormatFixed(difference.high(), 4)));
    table.AddText(better ? comparison : "not significant");
  }
  return table.FlushBuffer();
}

absl::Status PrintCalibration(const v1::Assessment& assessment, std::ostream& out) {
  TableWriter table = StartTable(absl::StrCat("Calibration of ", assessment.model()),
                                 {"P(bad) from", "to", "rows", "predicted", "observed"}, out);
  for (const v1::CalibrationBand& band : assessment.metrics().calibration()) {
    table.AddText(FormatPercent(band.low()))
        .AddText(FormatPercent(band.high()))
        .AddText(FormatRowWeight(band.rows()));
    table.AddText(FormatPercent(band.predicted())).AddText(FormatPercent(band.observed()));
  }
  return table.FlushBuffer();
}

absl::Status PrintActions(const v1::Assessment& assessment, std::ostream& out) {
  if (!assessment.has_outcomes()) return absl::OkStatus();
  std::map<std::string, double> zero_weights;
  for (const v1::ActionOutcome& action : assessment.outcomes().actions()) {
    for (const auto& entry : action.rows()) zero_weights[entry.first] = 0;
  }
  std::vector<std::string> header = {"action"};
  for (const auto& [name, zero_weight] : zero_weights) header.push_back(name);
  header.insert(header.end(), {"expected loss", "realised loss"});
  TableWriter table =
      StartTable(absl::StrCat("Actions of ", assessment.model(), ", by true class"), header, out);
  for (const v1::ActionOutcome& action : assessment.outcomes().actions()) {
    std::map<std::string, double> rows = zero_weights;
    for (const auto& entry : action.rows()) rows[entry.first] = entry.second;
    table.AddText(action.action());
    for (const auto& [name, weight] : rows) table.AddText(FormatRowWeight(weight));
    table.AddText(FormatFixed(action.expected_loss(), 4))
        .AddText(FormatFixed(action.realised_loss(), 4));
  }
  return table.FlushBuffer();
}

absl::Status PrintAudit(const v1::Assessment& assessment, std::ostream& out) {
  if (assessment.audit().empty()) return absl::OkStatus();
  std::vector<std::string> header = {"column", "group", "rows", "predicted bad", "observed bad"};
  if (assessment.has_outcomes()) header.emplace_back("approval rate");
  TableWriter table = StartTable(absl::StrCat("Audit of ", assessment.model()), header, out);
  for (const v1::AuditGroup& group : assessment.audit()) {
    table.AddText(group.column()).AddText(group.group().empty() ? "(missing)" : group.group());
    table.AddText(FormatRowWeight(group.rows()));
    table.AddText(FormatPercent(group.predicted())).AddText(FormatPercent(group.observed()));
    if (assessment.has_outcomes()) table.AddText(FormatPercent(group.approval_rate()));
  }
  return table.FlushBuffer();
}

}  // namespace

std::optional<int> FindBetterAssessment(const v1::Difference& difference) {
  if (difference.low() <= 0 && difference.high() >= 0) return std::nullopt;
  return (difference.value() > 0) == (difference.metric() == "auc") ? 0 : 1;
}

TableWriter StartTable(absl::string_view title, const std::vector<std::string>& header,
                       std::ostream& out) {
  out << "\n" << EscapeForTerminal(title) << "\n";
  return {header, out, TableWriter::TableFormat::kAligned};
}

std::string FormatMetricsLine(const v1::Metrics& metrics) {
  const std::string ranking =
      absl::StrCat("AUC ", FormatFixed(metrics.auc(), 4), ", Gini ", FormatFixed(metrics.gini(), 4),
                   ", KS ", FormatFixed(metrics.ks(), 4));
  return absl::StrCat(metrics.has_auc() ? ranking + ", " : "", "log loss ",
                      FormatFixed(metrics.log_loss(), 4), " (prior ",
                      FormatFixed(metrics.prior_log_loss(), 4), "), Brier ",
                      FormatFixed(metrics.brier(), 4));
}

absl::Status PrintEvaluation(const v1::Evaluation& evaluation, std::ostream& out) {
  out << "Method: " << EscapeForTerminal(evaluation.method()) << "\n";
  if (evaluation.policy_revision() != 0) {
    out << "Policy revision: " << evaluation.policy_revision() << "\n";
  }
  RETURN_IF_ERROR(PrintSummaryMetrics(evaluation, out << "\n"));
  RETURN_IF_ERROR(PrintDifferences(evaluation, out));
  for (const v1::Assessment& assessment : evaluation.assessments()) {
    RETURN_IF_ERROR(PrintCalibration(assessment, out));
    RETURN_IF_ERROR(PrintActions(assessment, out));
    RETURN_IF_ERROR(PrintAudit(assessment, out));
  }
  if (!evaluation.notes().empty()) out << "\n";
  for (const std::string& warning : evaluation.notes()) out << EscapeForTerminal(warning) << "\n";
  return absl::OkStatus();
}

}  // namespace minrisk::cli
