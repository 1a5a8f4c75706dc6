// Small plots as inline SVG. They scale with the page, whose style sheet defines their colors.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "client/cli/report/html.h"

namespace minrisk::cli::report {

inline constexpr std::array<MarkupLiteral, 10> kColors = {
    "blue", "red", "gold", "green", "purple", "teal", "pink", "brown", "olive", "ink"};

// Returns "grey" if `index` is out of range.
inline MarkupLiteral GetColor(size_t index) {
  return index < kColors.size() ? kColors[index] : "grey";
}

struct PlotPoint {
  double x = 0;
  double y = 0;
};

struct Axis {
  struct Tick {
    double position = 0;
    std::string label;
  };

  // Extends [`low`, `high`] outward to round numbers, with about `steps` tick intervals.
  static Axis MakeLinear(std::string title, double low, double high, int steps = 5);
  // Covers exactly [`low`, `high`], with ticks at round numbers.
  static Axis MakeExactRange(std::string title, double low, double high);
  // For coordinates passed as log10(x), where 0 < low <= x <= high.
  static Axis MakeLogarithmic(std::string title, double low, double high);
  // Like MakeLinear, from 0, with fractions labeled as percentages.
  static Axis MakePercentage(std::string title, double high, int steps = 5);
  // Ticks for `names` at 0, 1, 2, ... For the x axis only. Labels are rotated, and truncated.
  static Axis MakeCategorical(std::span<const std::string> names);

  // Returns the same range without title or ticks, for a plot stacked above another.
  Axis CopyWithoutLabels() const { return {.title = "", .low = low, .high = high, .ticks = {}}; }

  std::string title;
  double low = 0;
  double high = 1;
  std::vector<Tick> ticks;
  bool is_categorical = false;
};

// Marks use data coordinates and are drawn in order. `css_class` is one or more CSS classes.
class Plot {
 public:
  // All plots have the same width. `aspect` is the plot area's height divided by its width.
  Plot(Axis x, Axis y, double aspect = 0.8);

  void AddLine(std::span<const PlotPoint> points, MarkupLiteral css_class);
  void AddPoint(PlotPoint point, MarkupLiteral css_class);
  // Adds a bar from y = 0 to `top`, up to 0.8 units wide, that shows `tooltip` on hover.
  void AddBar(PlotPoint top, MarkupLiteral css_class, const Html& tooltip);
  // Adds a closed polygon with a translucent fill.
  void AddPolygon(std::span<const PlotPoint> points, MarkupLiteral css_class, const Html& tooltip);
  // Fills the true `cells` of a square grid that covers the plot, in row-major order from the
  // bottom. If any is true, adds `label` to the legend.
  void AddRegion(const std::vector<bool>& cells, MarkupLiteral css_class, const Html& label);
  // Clips marks to the plot area.
  void EnableClipping() { clipped_ = true; }
  // Adds `label` to the legend under the plot, with a line sample in `css_class`.
  void AddLegendEntry(MarkupLiteral css_class, const Html& label);

  // `description` is the aria-label, for screen readers.
  Html RenderSvg(const std::string& description) const;

 private:
  PlotPoint TransformPoint(PlotPoint point) const;
  std::vector<PlotPoint> TransformPoints(std::span<const PlotPoint> points) const;
  Html DrawXAxis() const;
  Html DrawYAxis() const;
  double ComputeBottomMargin() const;

  Axis x_;
  Axis y_;
  double height_;
  bool clipped_ = false;
  Html marks_;
  Html legend_;
};

// Returns a <figure> with `title` as the caption above `content`.
Html MakeFigure(const Html& title, const Html& content);

}  // namespace minrisk::cli::report
