// The report sections on model selection, EM traces and fitted coefficients.
#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/output/rounding.h"
#include "client/cli/report/plot.h"
#include "client/cli/report/sections.h"

namespace minrisk::cli::report {
namespace {

constexpr size_t kMaxTerms = 40;

std::vector<PlotPoint> GetFinitePoints(const v1::Curve& curve) {
  std::vector<PlotPoint> points;
  for (int i = 0; i < std::min(curve.x_size(), curve.y_size()); ++i) {
    if (std::isfinite(curve.y(i))) points.push_back({curve.x(i), curve.y(i)});
  }
  return points;
}

// `points` must not be empty.
Axis MakeValueAxis(std::string title, std::span<const PlotPoint> points) {
  const auto [minimum, maximum] = std::ranges::minmax(points, {}, &PlotPoint::y);
  return Axis::MakeLinear(std::move(title), minimum.y, maximum.y);
}

Html RenderTraceFigure(const v1::Model& model, const v1::Curve& trace, MarkupLiteral color) {
  const std::vector<PlotPoint> points = GetFinitePoints(trace);
  if (points.empty()) return {};
  Plot plot(Axis::MakeLinear("Iteration", 0, std::max(points.back().x, 5.0)),
            MakeValueAxis("", points), 0.55);
  plot.AddLine(points, color);
  plot.AddPoint(points.back(), color);
  plot.AddLegendEntry(
      color, "penalised log-likelihood per row, ending at " + FormatSignificant(points.back().y));
  const std::string title = HasLabel(model) ? "EM trace of " + trace.name() : "EM trace";
  return MakeFigure(title, plot.RenderSvg(title));
}

Html RenderLeaveOneOutFigure(const v1::Curve& curve) {
  std::vector<PlotPoint> points = GetFinitePoints(curve);
  const auto is_positive_finite = [](double x) { return x > 0 && std::isfinite(x); };
  if (points.empty() || !std::ranges::all_of(curve.x(), is_positive_finite)) return {};
  for (PlotPoint& point : points) point.x = std::log10(point.x);
  const auto [minimum, maximum] = std::ranges::minmax(curve.x());
  Plot plot(Axis::MakeLogarithmic(curve.name(), minimum, maximum),
            MakeValueAxis("Log loss", points), 0.55);
  plot.AddLine(points, "blue");
  plot.AddLegendEntry("blue", "each row held out in turn");
  const auto chosen = std::ranges::find(points, std::log10(curve.chosen()), &PlotPoint::x);
  if (chosen != points.end()) plot.AddPoint(*chosen, "red");
  plot.AddLegendEntry(
      "red", absl::StrCat("chosen: ", curve.name(), " = ", FormatSignificant(curve.chosen())));
  return MakeFigure("Leave-one-out curve",
                    plot.RenderSvg("Leave-one-out curve") +
                        (std::cmp_less(points.size(), curve.x_size())
                             ? MakeFootnote("Where no line is drawn, the loss is infinite.")
                             : Html()));
}

Html RenderFamilyComparison(const v1::TrainingSummary& training) {
  if (training.comparison().empty()) return {};
  const bool has_cost = training.comparison(0).has_cost();
  TableRow header = {"Family", "Log loss", "AUC"};
  if (has_cost) header.emplace_back("Realised loss");
  std::vector<TableRow> rows;
  for (const v1::Contender& candidate : training.comparison()) {
    TableRow& row = rows.emplace_back(
        TableRow{candidate.family() + (rows.empty() ? " (chosen)" : ""),
                 FormatFixed(candidate.log_loss(), 4), FormatFixed(candidate.auc(), 4)});
    if (has_cost) row.emplace_back(FormatSignificant(candidate.cost()));
  }
  return MakeFigure("Families compared, out of fold", MakeTable(header, rows));
}

// One row of the coefficient table.
struct DiscriminantTerm {
  std::string name;
  std::function<double(const v1::Discriminant&)> coefficient;
};

std::vector<DiscriminantTerm> ListTerms(const v1::Model& model) {
  std::vector<std::string> names;
  for (const v1::Feature& feature : model.features()) {
    if (!feature.has_number()) continue;
    names.push_back(feature.name() + (IsTransformed(feature) ? " (normal score)" : ""));
  }
  const int count = static_cast<int>(names.size());
  const bool quadratic = !model.training().discriminants(0).quadratic().empty();
  std::vector<DiscriminantTerm> terms = {{"(offset)", &v1::Discriminant::offset}};
  for (int i = 0; i < count; ++i) {
    terms.push_back(
        {names[i], [=](const auto& discriminant) { return discriminant.coefficients(i); }});
  }
  for (int i = 0; i < count && quadratic; ++i) {
    for (int j = i; j < count; ++j) {
      terms.push_back({names[i] + " × " + names[j], [=](const auto& discriminant) {
                         return discriminant.quadratic(i * count + j) * (i == j ? 1 : 2);
                       }});
    }
  }
  return terms;
}

// Validates the sizes too, because an imported model's training summary may have been edited.
bool HasDiscriminants(const v1::Model& model) {
  const auto& discriminants = model.training().discriminants();
  const auto count = std::ranges::count_if(model.features(), &v1::Feature::has_number);
  return discriminants.size() == model.classes_size() &&
         std::ranges::all_of(discriminants, [&](const auto& discriminant) {
           return discriminant.coefficients_size() == count &&
                  discriminant.quadratic_size() ==
                      (discriminants[0].quadratic().empty() ? 0 : count * count);
         });
}

}  // namespace

Html RenderTrainingSection(const ReportData& report_data) {
  const v1::Model& model = report_data.model();
  const v1::TrainingSummary& training = model.training();
  Html figures = RenderLeaveOneOutFigure(training.leave_one_out());
  for (size_t rank = 0; const int c : SelectShownClasses(model)) {
    if (c < training.traces_size())
      figures += RenderTraceFigure(model, training.traces(c), GetColor(rank));
    ++rank;
  }
  const Html content =
      RenderFamilyComparison(training) + (figures.empty() ? Html() : MakeDiv("figures", figures));
  return content.empty() ? Html() : MakeSection("training", "Training diagnostics", content);
}

Html RenderCoefficientsSection(const ReportData& report_data) {
  const v1::Model& model = report_data.model();
  if (!HasLabel(model) || !HasDiscriminants(model)) return {};
  const std::vector<int> shown_classes = SelectShownClasses(model);
  TableRow header = {"Term"};
  for (const int c : shown_classes) header.emplace_back(model.classes(c));
  const std::vector<DiscriminantTerm> terms = ListTerms(model);
  std::vector<TableRow> rows;
  for (const DiscriminantTerm& term : std::span(terms).first(std::min(terms.size(), kMaxTerms))) {
    TableRow& row = rows.emplace_back(TableRow{term.name});
    for (const int c : shown_classes) {
      row.emplace_back(FormatSignificant(term.coefficient(model.training().discriminants(c))));
    }
  }
  return MakeSection(
      "coefficients", model.family() == "lda" ? "Fisher's coefficients" : "Coefficients",
      MakeTag("p",
              "A class's log-score, before calibration, is its offset plus each term times its "
              "coefficient. Categorical features and missing values add terms, not shown here.") +
          MakeTable(header, rows) +
          RenderTruncationNotice(rows.size(), terms.size(), "terms",
                                 "minrisk model show --json has them all.") +
          RenderClassTruncationNotice(model));
}

}  // namespace minrisk::cli::report
