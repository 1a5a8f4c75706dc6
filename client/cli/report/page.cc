// The page template: the <head>, the style sheet and the section order.
#include "absl/strings/str_cat.h"
#include "client/cli/base/versions.h"
#include "client/cli/report/sections.h"

namespace minrisk::cli::report {
namespace {

constexpr MarkupLiteral kHead = R"(<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { --ink: #1c2430; --grey: #5d6775; --rule: #d9dde3; --blue: #24568f; --red: #b4472f; }
* { box-sizing: border-box; }
body { max-width: 70rem; margin: 0 auto; padding: 2rem clamp(1rem, 4vw, 2.5rem); background: white;
  color: var(--ink); font: 15px/1.45 "Helvetica Neue", Arial, sans-serif;
  font-variant-numeric: tabular-nums; overflow-wrap: break-word; print-color-adjust: exact; }
h1, h2 { font-family: Georgia, "Times New Roman", serif; font-weight: normal; }
h1 { margin: 0; font-size: 2.2rem; line-height: 1.2; }
h2 { margin: 2.2rem 0 .6rem; padding-bottom: .25rem; border-bottom: 1px solid; font-size: 1.4rem; }
p { max-width: 52rem; margin: .5rem 0; }
.remark, .legend { color: var(--grey); font-size: .85rem; }

.headlines { display: grid; grid-template-columns: repeat(auto-fit, minmax(8.5rem, 1fr));
  gap: 1rem; margin: 1.2rem 0; }
.headlines div { padding-left: .75rem; border-left: 2px solid var(--rule); }
.headlines dt, .headlines dd { margin: 0; color: var(--grey); font-size: .85rem; }
.headlines dt + dd { color: var(--ink); font-size: 1.7rem; line-height: 1.2; }
.facts { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .2rem 1.5rem; }
.facts dt { color: var(--grey); }
.facts dd { margin: 0; }

.table { max-width: 52rem; margin: .6rem 0; overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: .85rem; }
th, td { padding: .2rem 0 .2rem .8rem; border-bottom: 1px solid var(--rule); text-align: right;
  font-weight: normal; }
thead th { border-color: var(--grey); color: var(--grey); vertical-align: bottom; }
th:first-child { min-width: 7rem; padding-left: 0; text-align: left; overflow-wrap: anywhere; }
td { white-space: nowrap; }
strong { color: var(--red); }

.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(19rem, 100%), 1fr));
  gap: 1.2rem 1.6rem; margin: 1.2rem 0; }
.cards { columns: 14rem; column-gap: 2rem; margin-top: 1rem; }
.cards figure { margin-bottom: 1.2rem; }
.cards th, .cards td { min-width: 0; padding-block: .05rem; font-size: .78rem; }
figure { margin: 0; }
figcaption { margin-bottom: .2rem; font-weight: bold; }
figcaption .remark { font-weight: normal; }
svg[role] { display: block; width: 100%; max-width: 28rem; overflow: visible; }
.wide { grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)); }
text { fill: var(--grey); font-size: 11.5px; dominant-baseline: central; }
text.name { font-size: 10px; }
.middle { text-anchor: middle; }
.end { text-anchor: end; }
polyline { fill: none; stroke: currentColor; stroke-width: 1.8; stroke-linejoin: round; }
rect, circle, path, polygon { fill: currentColor; }
polygon { fill-opacity: .08; stroke: currentColor; stroke-width: 1.3; }
path { opacity: .55; shape-rendering: crispEdges; }
path.overlay { color: white; opacity: .6; }
.grid { color: #e7eaee; stroke-width: .7; }
.blue { color: var(--blue); }
.red { color: var(--red); }
.gold { color: #b58a1e; }
.green { color: #3c8a52; }
.purple { color: #7b52ab; }
.teal { color: #2aa3b0; }
.pink { color: #d66fa6; }
.brown { color: #74492b; }
.olive { color: #93ad2f; }
.ink { color: var(--ink); }
.grey { color: #949ca8; }
.dashed { stroke-width: 1; stroke-dasharray: 4 3; }
.legend { margin: .2rem 0 0; padding: 0; list-style: none; }
.legend span { display: inline-block; width: 1.3rem; margin-right: .4rem; border-top: 2px solid;
  vertical-align: middle; }
.regions .legend span { border-top-width: .7rem; opacity: .55; }
#densities .legend li { display: inline-block; margin-right: 1rem; }
.legend .overlay { color: var(--rule); }
.legend .dashed { border-top-style: dashed; }

@page { margin: 15mm; }
@media print {
  html { font-size: 11px; }
  body { padding: 0; font-size: 1rem; }
  h2, h2 + p { break-after: avoid; }
}
figure, tr, .headlines { break-inside: avoid; }
</style>
)";

}  // namespace

Html RenderPage(const ReportData& report_data) {
  const v1::Version& version = report_data.version;
  const std::string name = FormatPinnedName(version);
  Html body = MakeTag("header", MakeFootnote("Model report") + MakeTag("h1", name) +
                                    MakeTag("p", RenderSummary(report_data)));
  for (const auto render_section :
       {RenderQualitySection, RenderDecisionsSection, RenderComparisonSection, RenderAuditSection,
        RenderPlaneSection, RenderFeatureEffectsSection, RenderMissingValuesSection,
        RenderDensitiesSection, RenderCalibrationSection, RenderPointsSection,
        RenderCoefficientsSection, RenderTrainingSection, RenderModelSection}) {
    body += render_section(report_data);
  }
  const Html head =
      Html::FromMarkup(kHead) + MakeTag("title", absl::StrCat(name, ": model report"));
  return Html::FromMarkup("<!DOCTYPE html>\n") +
         MakeTag("html", {{"lang", "en"}}, MakeTag("head", head) + MakeTag("body", body)) +
         Html::FromMarkup("\n");
}

}  // namespace minrisk::cli::report
