#include "client/cli/report/plot.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/base/text.h"
#include "client/cli/output/rounding.h"

namespace minrisk::cli::report {
namespace {

// The width of the plot area and its margins, in viewBox units.
constexpr double kWidth = 280;
constexpr double kLeftMargin = 54;
constexpr double kRightMargin = 16;
constexpr double kTopMargin = 8;

constexpr size_t kMaxLabelWidth = 14;  // In terminal columns.
constexpr double kMaxBarWidth = 36;

std::string FormatLength(double value) { return FormatFixed(value, 1); }

// Returns the smallest value of the form {1, 2, 5} * 10^k that is at least `min_step`.
double RoundUpStep(double min_step) {
  const double power = std::pow(10, std::floor(std::log10(min_step)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= min_step * (1 - 1e-9)) return factor * power;
  }
  return 10 * power;
}

// Formats the labels in thousands or millions if `max_magnitude` is too wide for the margin.
void AbbreviateTicks(std::vector<Axis::Tick>& ticks, double max_magnitude) {
  if (max_magnitude < 1e5) return;
  const bool millions = max_magnitude >= 1e6;
  std::vector<double> values;
  values.reserve(ticks.size());
  for (const Axis::Tick& tick : ticks) values.push_back(tick.position / (millions ? 1e6 : 1e3));
  for (size_t i = 0; const std::string& label : FormatDistinctValues(values, 6)) {
    ticks[i++].label = label == "0" ? label : label + (millions ? "M" : "k");
  }
}

std::string TruncateLabel(const std::string& name) {
  if (ComputeDisplayWidth(EscapeForTerminal(name)) <= kMaxLabelWidth) return name;
  std::string start = name.substr(0, 4 * kMaxLabelWidth);
  while (!IsUtf8(start) || ComputeDisplayWidth(EscapeForTerminal(start)) >= kMaxLabelWidth) {
    start.pop_back();
  }
  return start + "…";
}

Html MakeSvgText(PlotPoint position, double degrees, MarkupLiteral css_class, const Html& text) {
  const std::string transform = absl::StrCat("translate(", FormatLength(position.x), " ",
                                             FormatLength(position.y), ") rotate(", degrees, ")");
  return MakeTag("text", {{"class", css_class.text}, {"transform", transform}}, text);
}

std::string FormatPointList(std::span<const PlotPoint> points) {
  std::string list;
  for (const auto& [x, y] : points)
    absl::StrAppend(&list, FormatLength(x), ",", FormatLength(y), " ");
  return list;
}

Html MakePolyline(std::span<const PlotPoint> points, MarkupLiteral css_class) {
  return MakeTag("polyline", {{"class", css_class.text}, {"points", FormatPointList(points)}});
}

Html MakeGridLine(PlotPoint from, PlotPoint to) { return MakePolyline({{from, to}}, "grid"); }

}  // namespace

Axis Axis::MakeLinear(std::string title, double low, double high, int steps) {
  if (high - low <= 1e-9 * std::max(std::abs(low), 1e-9)) high = low + std::max(std::abs(low), 1.0);
  const double step = RoundUpStep((high - low) / steps);
  const double first = std::floor(low / step + 1e-9);
  const int count = std::max(1, static_cast<int>(std::ceil(high / step - 1e-9) - first));
  std::vector<double> values;
  for (int i = 0; i <= count; ++i) values.push_back((first + i) * step);
  Axis axis{.title = std::move(title), .low = values.front(), .high = values.back(), .ticks = {}};
  for (size_t i = 0; std::string& label : FormatDistinctValues(values, 6)) {
    axis.ticks.push_back({values[i++], std::move(label)});
  }
  return axis;
}

Axis Axis::MakeExactRange(std::string title, double low, double high) {
  Axis axis = MakeLinear(std::move(title), low, high, 6);
  if (high - low < (axis.high - axis.low) / 2) return axis;  // MakeLinear widened the range.
  std::erase_if(axis.ticks,
                [&](const Tick& tick) { return tick.position < low || tick.position > high; });
  axis.low = low;
  axis.high = high;
  AbbreviateTicks(axis.ticks, std::max(-low, high));
  return axis;
}

Axis Axis::MakeLogarithmic(std::string title, double low, double high) {
  Axis axis = MakeExactRange(std::move(title), std::log10(low), std::log10(high));
  axis.ticks.clear();
  const double width = axis.high - axis.low;
  for (int power = std::floor(axis.low); power <= axis.high; ++power) {
    for (const double factor : {1, 2, 5}) {
      const double position = power + std::log10(factor);
      if (position < axis.low || position > axis.high || (factor > 1 && width > 2.5)) continue;
      axis.ticks.push_back({position, FormatSignificant(std::pow(10, position))});
    }
  }
  return axis;
}

Axis Axis::MakePercentage(std::string title, double high, int steps) {
  Axis axis = MakeLinear(std::move(title), 0, high, steps);
  for (Tick& tick : axis.ticks) tick.label = FormatSignificant(100 * tick.position) + "%";
  return axis;
}

Axis Axis::MakeCategorical(std::span<const std::string> names) {
  Axis axis{
      .title = "", .low = -0.5, .high = names.size() - 0.5, .ticks = {}, .is_categorical = true};
  for (double position = 0; const std::string& name : names)
    axis.ticks.push_back({position++, TruncateLabel(name)});
  return axis;
}

Plot::Plot(Axis x, Axis y, double aspect)
    : x_(std::move(x)), y_(std::move(y)), height_(aspect * kWidth) {}

PlotPoint Plot::TransformPoint(PlotPoint point) const {
  return {kWidth * (point.x - x_.low) / (x_.high - x_.low),
          height_ * (y_.high - point.y) / (y_.high - y_.low)};
}

std::vector<PlotPoint> Plot::TransformPoints(std::span<const PlotPoint> points) const {
  std::vector<PlotPoint> transformed;
  for (const PlotPoint& point : points) transformed.push_back(TransformPoint(point));
  return transformed;
}

void Plot::AddLine(std::span<const PlotPoint> points, MarkupLiteral css_class) {
  marks_ += MakePolyline(TransformPoints(points), css_class);
}

void Plot::AddPolygon(std::span<const PlotPoint> points, MarkupLiteral css_class,
                      const Html& tooltip) {
  marks_ += MakeTag(
      "polygon", {{"class", css_class.text}, {"points", FormatPointList(TransformPoints(points))}},
      MakeTag("title", tooltip));
}

void Plot::AddRegion(const std::vector<bool>& cells, MarkupLiteral css_class, const Html& label) {
  const int side = static_cast<int>(std::lround(std::sqrt(cells.size())));
  std::string runs;  // A rectangle for each run of cells in a row.
  for (int row = 0; row < side; ++row) {
    for (int end = 0; end < side; ++end) {
      const int start = end;
      while (end < side && cells[row * side + end]) ++end;
      if (end > start)
        absl::StrAppend(&runs, "M", start, " ", side - row, "H", end, "v-1H", start, "z");
    }
  }
  if (runs.empty()) return;
  const std::string scale = absl::StrCat("scale(", kWidth / side, " ", height_ / side, ")");
  marks_ += MakeTag("path", {{"class", css_class.text}, {"transform", scale}, {"d", runs}},
                    MakeTag("title", label));
  AddLegendEntry(css_class, label);
}

void Plot::AddPoint(PlotPoint point, MarkupLiteral css_class) {
  const auto [x, y] = TransformPoint(point);
  marks_ += MakeTag(
      "circle",
      {{"class", css_class.text}, {"cx", FormatLength(x)}, {"cy", FormatLength(y)}, {"r", "3"}});
}

void Plot::AddBar(PlotPoint top, MarkupLiteral css_class, const Html& tooltip) {
  const auto [x, y] = TransformPoint(top);
  const double zero = TransformPoint({top.x, 0}).y;
  const double width = std::min(kMaxBarWidth, 0.8 * kWidth / (x_.high - x_.low));
  marks_ += MakeTag("rect",
                    {{"class", css_class.text},
                     {"x", FormatLength(x - width / 2)},
                     {"y", FormatLength(std::min(y, zero))},
                     {"width", FormatLength(width)},
                     {"height", FormatLength(std::max(std::abs(y - zero), 0.5))}},
                    MakeTag("title", tooltip));
}

void Plot::AddLegendEntry(MarkupLiteral css_class, const Html& label) {
  legend_ += MakeTag("li", MakeTag("span", {{"class", css_class.text}}) + label);
}

Html Plot::DrawXAxis() const {
  Html html;
  for (const auto& [position, label] : x_.ticks) {
    const double x = TransformPoint({position, 0}).x;
    html += x_.is_categorical ? MakeSvgText({x + 1, height_ + 6}, -55, "end name", label)
                              : MakeGridLine({x, 0}, {x, height_}) +
                                    MakeSvgText({x, height_ + 12}, 0, "middle", label);
  }
  return html + MakeSvgText({kWidth / 2, height_ + 29}, 0, "middle", x_.title);
}

Html Plot::DrawYAxis() const {
  Html html;
  for (const auto& [position, label] : y_.ticks) {
    const double y = TransformPoint({0, position}).y;
    html += MakeGridLine({0, y}, {kWidth, y}) + MakeSvgText({-5, y}, 0, "end", label);
  }
  return html + MakeSvgText({8 - kLeftMargin, height_ / 2}, -90, "middle", y_.title);
}

double Plot::ComputeBottomMargin() const {
  if (!x_.is_categorical) return x_.ticks.empty() ? kTopMargin : 22 + (x_.title.empty() ? 0 : 16);
  size_t max_label_width = 0;
  for (const Axis::Tick& tick : x_.ticks) {
    max_label_width = std::max(max_label_width, ComputeDisplayWidth(EscapeForTerminal(tick.label)));
  }
  return 14 + 5.0 * max_label_width;
}

Html Plot::RenderSvg(const std::string& description) const {
  const std::string view =
      absl::StrCat(-kLeftMargin, " ", -kTopMargin, " ", kLeftMargin + kWidth + kRightMargin, " ",
                   kTopMargin + height_ + ComputeBottomMargin());
  const Html marks =
      clipped_
          ? MakeTag("svg", {{"width", FormatLength(kWidth)}, {"height", FormatLength(height_)}},
                    marks_)
          : marks_;
  return MakeTag("svg", {{"viewBox", view}, {"role", "img"}, {"aria-label", description}},
                 DrawXAxis() + DrawYAxis() + marks) +
         (legend_.empty() ? Html() : MakeTag("ul", {{"class", "legend"}}, legend_));
}

Html MakeFigure(const Html& title, const Html& content) {
  return MakeTag("figure", MakeTag("figcaption", title) + content);
}

}  // namespace minrisk::cli::report
