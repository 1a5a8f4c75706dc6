// The cost curve. Actions are ordered by increasing P(bad), with a cut-off between adjacent ones.
// If crossing the cut-off c increases the class losses by (good, bad), the mean loss increases by
//
//   (1 - bad_rate) FPR(c) good + bad_rate TPR(c) bad
#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "client/cli/output/rounding.h"
#include "client/cli/report/plot.h"
#include "client/cli/report/sections.h"
#include "core/policy/action_ranges.h"

namespace minrisk::cli::report {
namespace {

constexpr std::array<MarkupLiteral, 3> kDashedColors = {"blue dashed", "red dashed", "gold dashed"};

// An action, its losses, and the minimum P(bad) at which it is selected.
struct ActionThreshold {
  std::string action;
  double good_loss = 0;
  double bad_loss = 0;
  double cutoff = 0;
};
using ActionThresholds = std::vector<ActionThreshold>;

// The mean loss as a function of one cut-off, and the policy's operating point on that curve.
struct CostCurve {
  std::string name;
  std::vector<PlotPoint> points;
  PlotPoint operating_point;
  double baseline = 0;
};

// Returns the false (x) and true (y) positive rates at `cutoff`. This is a step function, because
// interpolating between ROC points would split rows that have equal probability.
PlotPoint GetRatesAtCutoff(const v1::Metrics& metrics, double cutoff) {
  PlotPoint rates;
  for (const v1::RocPoint& point : metrics.roc()) {
    if (point.cutoff() >= cutoff) rates = {point.false_positive_rate(), point.true_positive_rate()};
  }
  return rates;
}

double ComputeMeanLoss(const v1::Metrics& metrics, const ActionThresholds& thresholds) {
  double loss =
      std::lerp(thresholds.front().good_loss, thresholds.front().bad_loss, metrics.bad_rate());
  for (size_t i = 1; i < thresholds.size(); ++i) {
    const auto [false_positive_rate, true_positive_rate] =
        GetRatesAtCutoff(metrics, thresholds[i].cutoff);
    loss += std::lerp(false_positive_rate * (thresholds[i].good_loss - thresholds[i - 1].good_loss),
                      true_positive_rate * (thresholds[i].bad_loss - thresholds[i - 1].bad_loss),
                      metrics.bad_rate());
  }
  return loss;
}

// Varies the cut-off of `thresholds[swept_index]` between the adjacent cut-offs, which are fixed.
CostCurve SweepCutoff(const v1::Metrics& metrics, ActionThresholds thresholds, size_t swept_index,
                      std::string name) {
  CostCurve curve{std::move(name),
                  {},
                  {thresholds[swept_index].cutoff, ComputeMeanLoss(metrics, thresholds)},
                  HUGE_VAL};
  for (const ActionThreshold& threshold : thresholds) {
    curve.baseline = std::min(curve.baseline, ComputeMeanLoss(metrics, {threshold}));
  }
  const double low = thresholds[swept_index - 1].cutoff;
  const double high = swept_index + 1 < thresholds.size() ? thresholds[swept_index + 1].cutoff : 1;
  std::vector<double> cutoffs = {low, thresholds[swept_index].cutoff};
  for (const v1::RocPoint& point : metrics.roc()) {
    for (const double candidate : {point.cutoff(), std::nextafter(point.cutoff(), 1)}) {
      cutoffs.push_back(std::clamp(candidate, low, high));
    }
  }
  std::ranges::sort(cutoffs);
  for (const double cutoff : cutoffs) {
    thresholds[swept_index].cutoff = cutoff;
    curve.points.push_back({cutoff, ComputeMeanLoss(metrics, thresholds)});
  }
  return curve;
}

// Returns no thresholds unless `policy` has fixed losses for two classes.
ActionThresholds ComputeActionThresholds(const Policy& policy, const std::string& good_class) {
  if (policy.classes().size() != 2 || !policy.fields().empty()) return {};
  const size_t good = policy.classes()[0] == good_class ? 0 : 1;
  ActionThresholds thresholds;
  for (const v1::ActionRange& range : ComputeActionRanges(policy)) {
    const size_t a = std::ranges::find(policy.actions(), range.action()) - policy.actions().begin();
    thresholds.push_back(
        {.action = range.action(),
         .good_loss = policy.loss(a, good).fixed,
         .bad_loss = policy.loss(a, 1 - good).fixed,
         .cutoff = range.class_name() == good_class ? 1 - range.high() : range.low()});
  }
  std::ranges::sort(thresholds, {}, &ActionThreshold::cutoff);
  return thresholds;
}

Html RenderCostCurves(const std::vector<CostCurve>& curves, bool shared_baseline,
                      const std::string& footnote) {
  double max_cutoff = 0;
  double low = curves.front().baseline;
  double high = low;
  for (const CostCurve& curve : curves) {
    for (const auto& [x, y] : curve.points) {
      max_cutoff = std::max(max_cutoff, x);
      low = std::min({low, y, curve.baseline});
      high = std::max({high, y, curve.baseline});
    }
  }
  const Axis x = Axis::MakePercentage("Cut-off in P(bad)", max_cutoff);
  Plot plot(x, Axis::MakeLinear("Mean loss", low, high, 6));
  for (size_t i = 0; i < curves.size(); ++i) {
    const CostCurve& curve = curves[i];
    const size_t color = i % kDashedColors.size();
    plot.AddLine({{{0, curve.baseline}, {x.high, curve.baseline}}},
                 shared_baseline ? MarkupLiteral("grey dashed") : kDashedColors[color]);
    plot.AddLine(curve.points, kColors[color]);
    plot.AddLegendEntry(kColors[color],
                        absl::StrCat(curve.name, FormatPercent(curve.operating_point.x), ": loss ",
                                     FormatSignificant(curve.operating_point.y, 3)));
  }
  for (size_t i = 0; const CostCurve& curve : curves) {
    plot.AddPoint(curve.operating_point, kColors[i++ % kDashedColors.size()]);
  }
  plot.AddLegendEntry(
      "grey dashed",
      absl::StrCat("best constant action",
                   shared_baseline ? ": " + FormatSignificant(curves[0].baseline, 3) : ""));
  return MakeFigure("Cost curve", plot.RenderSvg("Cost curve") + MakeFootnote(footnote));
}

}  // namespace

Html RenderCostFigure(const ReportData& report_data) {
  const v1::Metrics& metrics = report_data.metrics();
  const ActionThresholds thresholds =
      report_data.policy
          ? ComputeActionThresholds(*report_data.policy, report_data.model().good_class())
          : ActionThresholds();
  std::vector<CostCurve> curves;
  for (size_t i = 1; i < thresholds.size(); ++i) {
    curves.push_back(SweepCutoff(metrics, thresholds, i, thresholds[i].action + " from "));
  }
  if (!curves.empty()) {
    return RenderCostCurves(
        curves, /*shared_baseline=*/true,
        absl::StrCat("Each line varies one cut-off of ", report_data.policy_name, "."));
  }
  for (const double ratio : {2, 5, 10}) {
    v1::Policy weighted;
    weighted.mutable_class_weights()->insert({{"bad", ratio}, {"good", 1}});
    const ActionThresholds weighted_thresholds =
        ComputeActionThresholds(*Policy::Load(weighted), "good");
    CostCurve& curve = curves.emplace_back(
        SweepCutoff(metrics, weighted_thresholds, 1, absl::StrCat(ratio, " to 1, cut-off ")));
    // Drops points far above the baseline, which would compress the other curves' y range.
    std::erase_if(curve.points, [&](PlotPoint point) {
      return point.x > curve.operating_point.x && point.y > 1.5 * curve.baseline;
    });
  }
  return RenderCostCurves(
      curves, /*shared_baseline=*/false,
      absl::StrCat("Approving a bad costs 2, 5 or 10; rejecting a good costs 1.",
                   report_data.policy ? " The policy has no fixed cut-off to draw." : ""));
}

}  // namespace minrisk::cli::report
