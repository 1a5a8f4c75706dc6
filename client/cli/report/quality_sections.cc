// The report sections on the quality of the model's probabilities and decisions.
#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "client/cli/output/evaluation.h"
#include "client/cli/output/rounding.h"
#include "client/cli/report/plot.h"
#include "client/cli/report/sections.h"

namespace minrisk::cli::report {
namespace {

Html RenderSummaryMetrics(const v1::Metrics& metrics) {
  std::vector<SummaryMetric> summary_metrics;
  if (metrics.has_auc()) {
    summary_metrics = {{"AUC", FormatFixed(metrics.auc(), 3), "0.5 by chance"},
                       {"Gini", FormatFixed(metrics.gini(), 3), "0 by chance"},
                       {"KS", FormatFixed(metrics.ks(), 3), "0 by chance"}};
  }
  summary_metrics.push_back({"Log loss", FormatFixed(metrics.log_loss(), 3),
                             FormatFixed(metrics.prior_log_loss(), 3) + " by the prior alone"});
  summary_metrics.push_back({"Brier", FormatFixed(metrics.brier(), 3), "0 is perfect"});
  return MakeSummaryList(summary_metrics);
}

Html RenderRocFigure(const v1::Metrics& metrics) {
  Plot plot(Axis::MakePercentage("Goods rejected", 1), Axis::MakePercentage("Bads rejected", 1));
  std::vector<PlotPoint> curve = {{0, 0}};
  for (const v1::RocPoint& point : metrics.roc()) {
    curve.push_back({point.false_positive_rate(), point.true_positive_rate()});
  }
  plot.AddLine({{{0, 0}, {1, 1}}}, "grey dashed");
  plot.AddLine(curve, "blue");
  plot.AddLegendEntry("blue", "the model, at each cut-off");
  plot.AddLegendEntry("grey dashed", "chance");
  return MakeFigure("ROC curve", plot.RenderSvg("ROC curve"));
}

Html RenderCalibrationFigure(const v1::Metrics& metrics) {
  std::vector<PlotPoint> curve;
  double max_rate = 0;
  for (const v1::CalibrationBand& band : metrics.calibration()) {
    curve.push_back({band.predicted(), band.observed()});
    max_rate = std::max({max_rate, band.predicted(), band.observed()});
  }
  const Axis x = Axis::MakePercentage("Predicted bad rate", max_rate);
  Plot plot(x, Axis::MakePercentage("Observed bad rate", max_rate));
  plot.AddLine({{{0, 0}, {x.high, x.high}}}, "grey dashed");
  plot.AddLine(curve, "blue");
  for (const PlotPoint& point : curve) plot.AddPoint(point, "blue");
  plot.AddLegendEntry("blue", "bands of about equal size");
  plot.AddLegendEntry("grey dashed", "perfect calibration");
  return MakeFigure("Calibration curve", plot.RenderSvg("Calibration curve"));
}

Html RenderProvenance(const ReportData& report_data) {
  const std::string rows = absl::StrCat(FormatSignificant(report_data.metrics().rows()), " rows");
  const std::string bad =
      absl::StrCat(FormatPercent(report_data.metrics().bad_rate()), " are bad.");
  if (!report_data.evaluation) {
    return MakeTag("p", absl::StrCat("Out of fold, at training: ", rows,
                                     ", each scored by a model fitted without it. ", bad));
  }
  Html html = MakeTag("p", absl::StrCat("On ", rows, " of ", report_data.data_name, " (",
                                        report_data.evaluation->method(), "). ", bad));
  for (const std::string& warning : report_data.evaluation->notes()) html += MakeTag("p", warning);
  return html;
}

Html RenderConfusionTable(const v1::Model& model, const v1::Outcomes& outcomes) {
  TableRow header = {"Action"};
  header.append_range(model.classes());
  header.insert(header.end(), {"Expected loss", "Realised loss"});
  std::vector<TableRow> rows;
  for (const v1::ActionOutcome& action : outcomes.actions()) {
    TableRow& row = rows.emplace_back(TableRow{action.action()});
    double total = 0;
    for (const std::string& name : model.classes()) {
      const double count = action.rows().contains(name) ? action.rows().at(name) : 0;
      row.emplace_back(FormatSignificant(count));
      total += count;
    }
    for (const double loss : {action.expected_loss(), action.realised_loss()}) {
      row.emplace_back(total > 0 ? FormatSignificant(loss) : "");
    }
  }
  return MakeFigure("Rows by action and true class", MakeTable(header, rows));
}

TableRow MakeComparisonRow(const v1::Evaluation& evaluation, const v1::Difference& difference) {
  const std::map<std::string, std::string> names = {{"auc", "AUC"},
                                                    {"log_loss", "Log loss"},
                                                    {"brier", "Brier"},
                                                    {"realised_loss", "Realised loss"}};
  const std::string& metric = difference.metric();
  TableRow row = {names.contains(metric) ? names.at(metric) : metric};
  for (const v1::Assessment& assessment : evaluation.assessments()) {
    const std::map<std::string, double> results = {
        {"auc", assessment.metrics().auc()},
        {"log_loss", assessment.metrics().log_loss()},
        {"brier", assessment.metrics().brier()},
        {"realised_loss", assessment.outcomes().realised_loss()}};
    row.emplace_back(results.contains(metric) ? FormatFixed(results.at(metric), 4) : "");
  }
  const std::optional<int> better_index = FindBetterAssessment(difference);
  row.insert(row.end(),
             {FormatSigned(difference.value(), 4),
              FormatSigned(difference.low(), 4) + " to " + FormatSigned(difference.high(), 4),
              better_index ? evaluation.assessments(*better_index).model() : "not significant"});
  return row;
}

}  // namespace

Html RenderQualitySection(const ReportData& report_data) {
  const v1::Metrics& metrics = report_data.metrics();
  if (!HasLabel(report_data.model())) return {};
  if (metrics.rows() == 0) {
    return MakeSection("quality", "Performance",
                       MakeTag("p",
                               "This version has no stored metrics. To compute them, generate "
                               "the report with a FILE of labelled rows."));
  }
  Html results = RenderCalibrationFigure(metrics);
  if (metrics.has_auc())
    results = RenderRocFigure(metrics) + results + RenderCostFigure(report_data);
  return MakeSection(
      "quality", "Performance",
      RenderProvenance(report_data) + RenderSummaryMetrics(metrics) + MakeDiv("figures", results));
}

Html RenderCalibrationSection(const ReportData& report_data) {
  std::vector<TableRow> rows;
  for (const v1::CalibrationBand& band : report_data.metrics().calibration()) {
    rows.push_back({absl::StrCat(FormatPercent(band.low()), " to ", FormatPercent(band.high())),
                    FormatSignificant(band.rows()), FormatPercent(band.predicted()),
                    FormatPercent(band.observed())});
  }
  if (rows.empty()) return {};
  return MakeSection(
      "calibration", "Calibration by band",
      MakeTable({"P(bad)", "Rows", "Predicted bad rate", "Observed bad rate"}, rows));
}

Html RenderDecisionsSection(const ReportData& report_data) {
  if (!report_data.assessment().has_outcomes()) return {};
  const v1::Outcomes& outcomes = report_data.assessment().outcomes();
  return MakeSection(
      "decisions", "Decisions",
      MakeTag("p", absl::StrCat("Under the policy ", report_data.policy_name,
                                ". Losses are means per row, and a negative loss is a profit.")) +
          MakeSummaryList(
              {{"Expected loss", FormatSignificant(outcomes.expected_loss()),
                "by the probabilities"},
               {"Realised loss", FormatSignificant(outcomes.realised_loss()),
                "by the true classes"},
               {"Without a model", FormatSignificant(outcomes.baseline_loss()),
                "the best single action"},
               {"Approved", FormatPercent(outcomes.approval_rate()), "the favourable action"},
               {"Flagged", FormatPercent(outcomes.flagged_rate()), "rows with any flag"}}) +
          RenderConfusionTable(report_data.model(), outcomes));
}

Html RenderComparisonSection(const ReportData& report_data) {
  if (!report_data.evaluation || report_data.evaluation->assessments_size() != 2) return {};
  const v1::Evaluation& evaluation = *report_data.evaluation;
  const std::string& other_model = evaluation.assessments(1).model();
  std::vector<TableRow> rows;
  for (const v1::Difference& difference : evaluation.differences()) {
    rows.push_back(MakeComparisonRow(evaluation, difference));
  }
  return MakeSection(
      "comparison", "Compared with " + other_model,
      MakeTag("p", "On the same rows. A version is marked better if the interval excludes 0.") +
          MakeTable({"Metric", report_data.assessment().model(), other_model, "Difference",
                     "95% interval", "Better"},
                    rows));
}

Html RenderAuditSection(const ReportData& report_data) {
  if (report_data.assessment().audit().empty()) return {};
  std::map<std::string, std::vector<TableRow>> columns;
  const bool has_outcomes = report_data.assessment().has_outcomes();
  for (const v1::AuditGroup& group : report_data.assessment().audit()) {
    TableRow& row = columns[group.column()].emplace_back(TableRow{
        group.group().empty() ? kMissingValueLabel : group.group(), FormatSignificant(group.rows()),
        FormatPercent(group.predicted()), FormatPercent(group.observed())});
    if (has_outcomes) row.emplace_back(FormatPercent(group.approval_rate()));
  }
  Html tables;
  for (const auto& [column, rows] : columns) {
    TableRow header = {column, "Rows", "Predicted bad rate", "Observed bad rate"};
    if (has_outcomes) header.emplace_back("Approved");
    tables += MakeTable(header, rows);
  }
  return MakeSection("audit", "Audit groups",
                     MakeTag("p",
                             "The model overestimates a group's risk if the predicted bad rate is "
                             "significantly above the observed one.") +
                         tables);
}

}  // namespace minrisk::cli::report
