// Two plots over a pair of features: the action regions and the mixture components' ellipses.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/output/rounding.h"
#include "client/cli/report/plot.h"
#include "client/cli/report/sections.h"
#include "core/schema/number_map.h"

namespace minrisk::cli::report {
namespace {

// Ellipse radius in standard deviations. It encloses 1 - exp(-2) = 86% of a Gaussian's mass.
constexpr double kRadius = 2;
constexpr int kEllipsePoints = 90;

// A class has the same color in every plot. A policy's first action is blue and its last is red.
MarkupLiteral GetRegionColor(const ReportData& report_data, size_t index) {
  const std::vector<std::string>& names = report_data.regions.names;
  if (!HasLabel(report_data.model())) return GetColor(index);
  if (!std::ranges::is_permutation(names, report_data.model().classes())) {
    if (index == 0) return GetColor(0);
    return GetColor(index + 1 == names.size() ? 1 : index + 1);
  }
  const std::vector<int> shown_classes = SelectShownClasses(report_data.model());
  const auto name = [&](int c) { return report_data.model().classes(c); };
  return GetColor(std::ranges::find(shown_classes, names[index], name) - shown_classes.begin());
}

std::string DescribeRegions(const ReportData& report_data) {
  std::string text = "The most probable class.";
  if (!HasLabel(report_data.model())) {
    text = "The region assigned to a new row.";
  } else if (report_data.regions.by_policy) {
    text = absl::StrCat("The minimum-risk action under ", report_data.policy_name, ".");
  } else if (report_data.policy && !report_data.policy->fields().empty()) {
    text += " The policy is not drawn: its losses need a field that the plot cannot supply.";
  }
  if (report_data.model().features_size() > 2) {
    text += " The other features are at their median or most common level.";
  }
  return text;
}

Html RenderRegionsFigure(const ReportData& report_data, const FeaturePlane& plane) {
  const GridRegions& regions = report_data.regions;
  Plot plot(plane[0].axis, plane[1].axis);
  for (size_t index = 0; index < regions.names.size(); ++index) {
    std::vector<bool> mask;
    mask.reserve(regions.cells.size());
    for (const int cell : regions.cells) mask.push_back(std::cmp_equal(cell, index));
    plot.AddRegion(mask, GetRegionColor(report_data, index), regions.names[index]);
  }
  const bool has_unsure_action =
      regions.by_policy && report_data.policy && report_data.policy->unsure_action();
  plot.AddRegion(regions.novel, "overlay",
                 absl::StrCat("pale: flagged as novel",
                              has_unsure_action ? ", so assigned the unsure action" : ""));
  const std::string title =
      HasLabel(report_data.model()) ? "Action regions" : "Clusters and outliers";
  return MakeFigure(title, MakeDiv("regions", plot.RenderSvg(title)) +
                               MakeFootnote(DescribeRegions(report_data)));
}

// Converts `encoded` back to the feature's original units.
double DecodeValue(const v1::NumberFeature& number, double encoded) {
  const absl::StatusOr<NumberMap> map = NumberMap::LoadFromProto(number);
  return map.ok() ? map->DecodeValue(encoded) : encoded;  // The server has validated `number`.
}

double GetCovariance(const v1::Component& component, int i, int j) {
  if (component.covariance().empty()) return i == j ? component.variances(i) : 0;
  return component.covariance(i * component.mean_size() + j);
}

// Draws a component's marginal distribution on the plane, whose covariance is L L'.
void DrawEllipse(const v1::Model& model, const FeaturePlane& plane, const v1::Component& component,
                 MarkupLiteral color, const std::string& name, Plot& plot) {
  const auto get_column_index = [&](const FeatureExtent& extent) {
    const auto first = model.features().begin();
    return static_cast<int>(
        std::ranges::count_if(first, first + extent.feature, &v1::Feature::has_number));
  };
  const int i = get_column_index(plane[0]);
  const int j = get_column_index(plane[1]);
  const double l11 = std::sqrt(GetCovariance(component, i, i));
  const double l21 = GetCovariance(component, i, j) / l11;
  const double l22 = std::sqrt(std::max(GetCovariance(component, j, j) - l21 * l21, 0.0));
  const auto to_point = [&](double u, double v) -> PlotPoint {
    return {DecodeValue(model.features(plane[0].feature).number(), component.mean(i) + l11 * u),
            DecodeValue(model.features(plane[1].feature).number(),
                        component.mean(j) + l21 * u + l22 * v)};
  };
  std::vector<PlotPoint> vertices;
  for (int step = 0; step < kEllipsePoints; ++step) {
    const double angle = 2 * std::numbers::pi * step / kEllipsePoints;
    vertices.push_back(to_point(kRadius * std::cos(angle), kRadius * std::sin(angle)));
  }
  plot.AddPolygon(vertices, color, name);
  plot.AddPoint(to_point(0, 0), color);
}

Html RenderEllipsesFigure(const ReportData& report_data, const FeaturePlane& plane) {
  const v1::Model& model = report_data.model();
  const auto& densities = report_data.generative.densities();
  if (densities.empty() || !std::ranges::all_of(densities, &v1::Density::has_mixture)) return {};
  Plot plot(plane[0].axis, plane[1].axis);
  plot.EnableClipping();
  for (size_t rank = 0; const int c : SelectShownClasses(model)) {
    for (size_t k = 0; const v1::Component& component : densities[c].mixture().components()) {
      const MarkupLiteral color = GetColor(HasLabel(model) ? rank : k);
      const std::string name =
          absl::StrCat(HasLabel(model) ? model.classes(c) + ", component " : "cluster ", ++k, ": ",
                       FormatPercent(component.weight()));
      DrawEllipse(model, plane, component, color, name, plot);
      if (!HasLabel(model)) plot.AddLegendEntry(color, name);
    }
    if (HasLabel(model)) plot.AddLegendEntry(GetColor(rank++), model.classes(c));
  }
  std::string text = "Each encloses 86% of one Gaussian.";
  if (model.features_size() > 2) text += " The other features are marginalised out.";
  if (IsTransformed(model.features(plane[0].feature)) ||
      IsTransformed(model.features(plane[1].feature))) {
    text += " They are distorted because the model uses normal scores.";
  }
  return MakeFigure("Mixture ellipses", plot.RenderSvg("Mixture ellipses") + MakeFootnote(text) +
                                            RenderClassTruncationNotice(model));
}

}  // namespace

Html RenderPlaneSection(const ReportData& report_data) {
  if (!report_data.plane) return {};
  const FeaturePlane& plane = *report_data.plane;
  return MakeSection("plane", "Over two features",
                     MakeDiv("figures wide", RenderRegionsFigure(report_data, plane) +
                                                 RenderEllipsesFigure(report_data, plane)));
}

}  // namespace minrisk::cli::report
