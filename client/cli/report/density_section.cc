// The report section that plots the class-conditional density of each numeric feature.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/report/plot.h"
#include "client/cli/report/sections.h"
#include "core/base/errors.h"

namespace minrisk::cli::report {
namespace {

Html RenderDensityFigure(const v1::Model& model, const ClassDensities& densities) {
  const std::vector<int> shown_classes = SelectShownClasses(model);
  double max_density = 0;
  for (const int c : shown_classes) {
    for (const PlotPoint& point : densities.curves[c]) max_density = std::max(max_density, point.y);
  }
  Axis x = densities.extent.axis;
  const std::string name = std::exchange(x.title, "");
  Plot plot(x, Axis::MakeLinear("", 0, max_density, 4), 0.55);
  for (size_t rank = 0; const int c : shown_classes) {
    plot.AddLine(densities.curves[c], GetColor(rank));
    if (HasLabel(model)) plot.AddLegendEntry(GetColor(rank++), model.classes(c));
  }
  return MakeFigure(name, plot.RenderSvg("Density of " + name));
}

std::string DescribeDensities(const v1::Model& model) {
  std::string text = absl::StrCat(
      HasLabel(model) ? "The density of each feature within each class, before the priors"
                      : "The density of each feature",
      ", per unit of the feature and with the other features missing.");
  std::vector<std::string> missing_as_evidence;
  for (const v1::Feature& feature : model.features()) {
    if (feature.missing_is_evidence()) missing_as_evidence.push_back(feature.name());
  }
  if (!missing_as_evidence.empty()) {
    absl::StrAppend(&text, " A missing value is used as evidence in ",
                    QuoteTexts(missing_as_evidence),
                    ", so the plots of other features describe rows where those are missing.");
  }
  if (NeedsScaling(model)) text += " Each curve is scaled to an area of 1 over the range shown.";
  if (std::ranges::any_of(model.features(), IsTransformed)) {
    text += " A curve has steps where the model's map to normal scores changes its slope.";
  }
  return text;
}

}  // namespace

Html RenderDensitiesSection(const ReportData& report_data) {
  if (report_data.densities.empty()) return {};
  const v1::Model& model = report_data.model();
  Html figures;
  for (const ClassDensities& densities : report_data.densities) {
    figures += RenderDensityFigure(model, densities);
  }
  return MakeSection(
      "densities", HasLabel(model) ? "Class densities" : "Densities",
      MakeTag("p", DescribeDensities(model)) +
          RenderTruncationNotice(report_data.densities.size(),
                                 std::ranges::count_if(model.features(), &v1::Feature::has_number),
                                 "numeric features", "") +
          RenderClassTruncationNotice(model) + MakeDiv("figures", figures));
}

}  // namespace minrisk::cli::report
