// The report sections on individual features: effects, missing values and scorecard points.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/base/text.h"
#include "client/cli/output/rounding.h"
#include "client/cli/report/plot.h"
#include "client/cli/report/sections.h"
#include "core/base/errors.h"

namespace minrisk::cli::report {
namespace {

// The maximum number of features per section, and of bins per points table.
constexpr size_t kMaxFeatures = 30;
constexpr int kMaxBins = 80;

// A missing value counts as a gain if it raises the log-odds of good by more than this (odds: 1%).
constexpr double kMinLogOddsGain = 0.01;

template <typename Item>
std::span<const Item> TruncateToMaxFeatures(const std::vector<Item>& items) {
  return {items.data(), std::min(items.size(), kMaxFeatures)};
}

// Includes the missing-value bar only if the training data had missing values.
std::vector<FeatureEffectPoint> CollectBars(const FeatureEffect& feature) {
  std::vector<FeatureEffectPoint> bars = feature.values;
  if (feature.missing.fraction > 0) bars.push_back(feature.missing);
  return bars;
}

Html RenderEffectFigure(const std::string& name, const FeatureEffect& feature, const Axis& y) {
  const std::vector<FeatureEffectPoint> bars = CollectBars(feature);
  std::vector<std::string> names;
  double max_fraction = 0;
  for (const FeatureEffectPoint& bar : bars) {
    names.push_back(bar.name);
    max_fraction = std::max(max_fraction, bar.fraction);
  }
  const Axis x = Axis::MakeCategorical(names);
  Plot effects(x.CopyWithoutLabels(), y, 0.45);
  Plot fraction_plot(x, Axis::MakePercentage("Rows", max_fraction, 1), 0.1);
  for (double position = 0; const FeatureEffectPoint& bar : bars) {
    effects.AddBar({position, bar.contribution},
                   bar.contribution > 0 ? MarkupLiteral("red") : MarkupLiteral("blue"),
                   absl::StrCat(bar.name, ": ", FormatSigned(bar.contribution, 3)));
    fraction_plot.AddBar({position++, bar.fraction}, "grey",
                         absl::StrCat(bar.name, ": ", FormatPercent(bar.fraction)));
  }
  return MakeFigure(
      MakeTag("bdi", name) +
          MakeTag("span", {{"class", "remark"}}, " influence " + FormatFixed(feature.influence, 2)),
      effects.RenderSvg("Evidence of " + name) +
          fraction_plot.RenderSvg("Training rows by " + name));
}

// The log-odds gain from omitting one feature, over the rows for which that gain is positive.
struct MissingValueGain {
  const v1::Feature* feature = nullptr;
  double fraction = 0;
  double total = 0;  // Weighted by row fraction.
  double max_gain = 0;
};

std::vector<MissingValueGain> ComputeMissingValueGains(const ReportData& report_data) {
  std::vector<MissingValueGain> gains;
  for (const FeatureEffect& feature : report_data.feature_effects.features) {
    MissingValueGain gain{.feature = &report_data.model().features(feature.index)};
    for (const FeatureEffectPoint& value : feature.values) {
      const double increase = value.log_odds - feature.missing.log_odds;
      if (std::isnan(increase) || increase <= kMinLogOddsGain) continue;  // NaN: both are infinite.
      gain.fraction += value.fraction;
      gain.total += value.fraction * increase;
      gain.max_gain = std::max(gain.max_gain, increase);
    }
    if (gain.fraction > 0) gains.push_back(gain);
  }
  std::ranges::sort(gains, std::greater(), [](const MissingValueGain& gain) {
    return std::pair(gain.feature->missing_is_evidence(), gain.total);
  });
  return gains;
}

std::string FormatOddsFactor(double log_odds) {
  return log_odds > std::log(1000) ? "over ×1000" : "×" + FormatFixed(std::exp(log_odds), 2);
}

// Returns the number of non-text features.
size_t CountPlottableFeatures(const v1::Model& model) {
  return model.features_size() - std::ranges::count_if(model.features(), &v1::Feature::has_text);
}

Html RenderTextFeatureNotice(const v1::Model& model) {
  std::vector<std::string> names;
  for (const v1::Feature& feature : model.features()) {
    if (feature.has_text()) names.push_back(feature.name());
  }
  if (names.empty()) return {};
  return MakeTag("p",
                 absl::StrCat("Free text (", QuoteTexts(names),
                              ") has no range to plot, and is treated as missing here. minrisk "
                              "explain shows its evidence for any row."));
}

Html RenderPointsFigure(const PointsCard& card, int feature) {
  const v1::FeatureTable& table = card.model.scorecard().tables(feature);
  const std::string& name = card.model.features(feature).name();
  if (table.shares_size() > kMaxBins) {
    return MakeFigure(name,
                      MakeFootnote(absl::StrCat(table.shares_size(), " bins: too many to show.")));
  }
  TableRow header = {"values"};
  for (const std::string& heading : card.MakeColumnNames()) header.emplace_back(heading);
  header.emplace_back("rows");
  std::vector<TableRow> rows;
  for (int bin = 0; const std::string& values : card.FormatBinLabels(feature)) {
    TableRow& row = rows.emplace_back(TableRow{values});
    for (const double points : card.GetEntry(table.log_odds(), bin))
      row.emplace_back(FormatSigned(points, 1));
    row.emplace_back(FormatPercent(table.shares(bin++)));
  }
  return MakeFigure(name, MakeTable(header, rows));
}

}  // namespace

Html RenderFeatureEffectsSection(const ReportData& report_data) {
  const FeatureEffects& effects = report_data.feature_effects;
  if (!HasLabel(report_data.model())) return {};
  if (CountPlottableFeatures(report_data.model()) == 0) {
    return MakeSection("evidence", "Evidence by feature",
                       RenderTextFeatureNotice(report_data.model()));
  }
  if (effects.features.empty()) {
    return MakeSection(
        "evidence", "Evidence by feature",
        MakeTag("p",
                "This version does not record its features' values in training, so "
                "there is no range over which to plot them or test missing values."));
  }
  const std::span<const FeatureEffect> shown = TruncateToMaxFeatures(effects.features);
  double low = 0;
  double high = 0;
  for (const FeatureEffect& feature : shown) {
    for (const FeatureEffectPoint& bar : CollectBars(feature)) {
      low = std::min(low, bar.contribution);
      high = std::max(high, bar.contribution);
    }
  }
  const Axis y = Axis::MakeLinear("Log-odds", low, high, 6);
  Html figures;
  for (const FeatureEffect& feature : shown) {
    figures += RenderEffectFigure(report_data.model().features(feature.index).name(), feature, y);
  }
  const std::string description = absl::StrCat(
      "What each value adds to the log-odds of an otherwise typical applicant: up toward ",
      QuoteText(effects.bad_class), ", down toward ", QuoteText(report_data.model().good_class()),
      ". A numeric bin is labelled by its median. Grey bars are fractions of the training rows. "
      "Influence is the standard deviation of the evidence over those rows.",
      std::max(-low, high) < kMaxContribution
          ? ""
          : absl::StrCat(" Evidence is clamped to ±", kMaxContribution, "."));
  return MakeSection(
      "evidence", "Evidence by feature",
      MakeTag("p", description) + RenderTextFeatureNotice(report_data.model()) +
          RenderTruncationNotice(shown.size(), CountPlottableFeatures(report_data.model()),
                                 "features", "They are the most influential of those evaluated.") +
          MakeDiv("figures", figures));
}

Html RenderMissingValuesSection(const ReportData& report_data) {
  const size_t evaluated_count = report_data.feature_effects.features.size();
  if (evaluated_count == 0) return {};
  const std::vector<MissingValueGain> gains = ComputeMissingValueGains(report_data);
  std::vector<TableRow> rows;
  for (const MissingValueGain& gain : TruncateToMaxFeatures(gains)) {
    rows.push_back(
        {gain.feature->name(), FormatPercent(gain.fraction),
         FormatOddsFactor(gain.total / gain.fraction), FormatOddsFactor(gain.max_gain),
         gain.feature->missing_is_evidence() ? MakeTag("strong", "not flagged") : "flagged"});
  }
  Html content = MakeTag("p", "No missing value raises a typical applicant's odds of good.");
  if (!rows.empty()) {
    content =
        MakeTag("p",
                "Applicants with a poor value may score better by omitting it. If a field was "
                "often missing in training, a missing value is used as evidence, not flagged: "
                "check that applicants cannot withhold that field. Any other missing value is "
                "flagged, and gets the policy's unsure action if it has one.") +
        MakeTable({"Feature", "Applicants helped", "Their odds of good, on average", "Maximum",
                   "A missing value is"},
                  rows) +
        RenderTruncationNotice(rows.size(), gains.size(), "features",
                               "Those not flagged come first.");
  }
  if (evaluated_count < CountPlottableFeatures(report_data.model())) {
    content += MakeFootnote(absl::StrCat("The model is large, so only ",
                                         FormatCount(evaluated_count, "feature"),
                                         " were evaluated: those whose bad rates vary most."));
  }
  return MakeSection("blanks", "Missing values that improve the score", content);
}

Html RenderPointsSection(const ReportData& report_data) {
  if (!report_data.points) return {};
  const PointsCard& card = *report_data.points;
  const v1::Scorecard& tables = card.model.scorecard();
  std::vector<int> order;
  order.reserve(tables.tables_size());
  for (const FeatureEffect& feature : report_data.feature_effects.features)
    order.push_back(feature.index);
  if (order.empty()) {
    order.resize(tables.tables_size());
    std::ranges::iota(order, 0);
  }
  Html figures;
  for (const int feature : TruncateToMaxFeatures(order))
    figures += RenderPointsFigure(card, feature);
  std::vector<SummaryMetric> base_points;
  for (int k = 0; const std::string& heading : card.MakeColumnNames()) {
    base_points.push_back({"Base " + heading, FormatFixed(tables.intercept(k++), 1), ""});
  }
  Html content = MakeTag("p", card.FormatInstructions());
  if (!tables.pairs().empty()) {
    content += MakeTag(
        "p", absl::StrCat("The score also has ", FormatCount(tables.pairs_size(), "pair table"),
                          ", not shown here: minrisk model points prints every table."));
  }
  return MakeSection(
      "points", "Points",
      content + MakeSummaryList(base_points) +
          RenderTruncationNotice(TruncateToMaxFeatures(order).size(), tables.tables_size(),
                                 "features", "minrisk model points prints them all.") +
          MakeDiv("cards", figures));
}

}  // namespace minrisk::cli::report
