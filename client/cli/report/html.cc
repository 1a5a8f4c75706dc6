#include "client/cli/report/html.h"

#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/cli/base/text.h"

namespace minrisk::cli::report {

std::string Html::EscapeText(absl::string_view text) {
  return absl::StrReplaceAll(EscapeForTerminal(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

Html Html::FromMarkup(MarkupLiteral markup) {
  Html html;
  html.markup_ = markup.text;
  return html;
}

Html& Html::operator+=(const Html& other) {
  markup_ += other.markup_;
  return *this;
}

Html MakeTag(MarkupLiteral name, std::initializer_list<HtmlAttribute> attributes,
             const Html& content) {
  Html html;
  absl::StrAppend(&html.markup_, "<", name.text);
  for (const HtmlAttribute& attribute : attributes) {
    absl::StrAppend(&html.markup_, " ", attribute.name.text, "=\"",
                    Html::EscapeText(attribute.value), "\"");
  }
  absl::StrAppend(&html.markup_, ">", content.markup_, "</", name.text, ">");
  return html;
}

Html MakeTag(MarkupLiteral name, const Html& content) { return MakeTag(name, {}, content); }

Html MakeDiv(MarkupLiteral css_class, const Html& content) {
  return MakeTag("div", {{"class", css_class.text}}, content);
}

Html MakeFootnote(const Html& content) { return MakeTag("p", {{"class", "remark"}}, content); }

Html MakeSection(MarkupLiteral id, const Html& heading, const Html& content) {
  return MakeTag("section", {{"id", id.text}}, MakeTag("h2", heading) + content) +
         Html::FromMarkup("\n");
}

Html MakeTable(const TableRow& header, const std::vector<TableRow>& rows) {
  Html head;
  for (const Html& cell : header) head += MakeTag("th", {{"scope", "col"}}, cell);
  Html body;
  for (const TableRow& row : rows) {
    Html cells = MakeTag("th", {{"scope", "row"}}, row.front());
    for (const Html& cell : std::span(row).subspan(1)) cells += MakeTag("td", cell);
    body += MakeTag("tr", cells);
  }
  return MakeDiv("table",
                 MakeTag("table", MakeTag("thead", MakeTag("tr", head)) + MakeTag("tbody", body)));
}

Html MakeSummaryList(const std::vector<SummaryMetric>& metrics) {
  Html items;
  for (const auto& [name, value, footnote] : metrics) {
    items += MakeTag("div", MakeTag("dt", name) + MakeTag("dd", value) + MakeTag("dd", footnote));
  }
  return MakeTag("dl", {{"class", "headlines"}}, items);
}

}  // namespace minrisk::cli::report
