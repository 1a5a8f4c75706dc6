// An injection-safe HTML builder. Strings are always escaped on conversion to Html, and tag and
// attribute names must be compile-time constants.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace minrisk::cli::report {

// A compile-time string, which therefore cannot be user input.
struct MarkupLiteral {
  // NOLINTNEXTLINE(google-explicit-constructor)
  consteval MarkupLiteral(const char* literal) : text(literal) {}
  const char* text;
};

struct HtmlAttribute {
  MarkupLiteral name;
  std::string value;  // Escaped on output. Must not be user input if the attribute takes a URL.
};

class Html {
 public:
  Html() = default;

  // Renders `text` literally, with visible escapes for control characters.
  template <std::convertible_to<absl::string_view> Text>
  Html(const Text& text) : markup_(EscapeText(text)) {}  // NOLINT(google-explicit-constructor)

  static Html FromMarkup(MarkupLiteral markup);

  Html& operator+=(const Html& other);
  friend Html operator+(Html left, const Html& right) { return left += right; }

  bool empty() const { return markup_.empty(); }
  const std::string& markup() const { return markup_; }

 private:
  friend Html MakeTag(MarkupLiteral name, std::initializer_list<HtmlAttribute> attributes,
                      const Html& content);

  static std::string EscapeText(absl::string_view text);

  std::string markup_;
};

// Returns the element `name`, including its end tag.
Html MakeTag(MarkupLiteral name, std::initializer_list<HtmlAttribute> attributes,
             const Html& content = {});
Html MakeTag(MarkupLiteral name, const Html& content);

// Returns a <div> with the class `css_class`.
Html MakeDiv(MarkupLiteral css_class, const Html& content);

// Returns a paragraph in a small, gray font.
Html MakeFootnote(const Html& content);

// Returns a <section> with `heading` and the anchor `id`.
Html MakeSection(MarkupLiteral id, const Html& heading, const Html& content);

using TableRow = std::vector<Html>;

// Returns a table whose first column holds row headers. The other columns are right-aligned.
Html MakeTable(const TableRow& header, const std::vector<TableRow>& rows);

// A key metric, rendered in a large font.
struct SummaryMetric {
  std::string name;
  std::string value;
  std::string footnote;
};
Html MakeSummaryList(const std::vector<SummaryMetric>& metrics);

}  // namespace minrisk::cli::report
