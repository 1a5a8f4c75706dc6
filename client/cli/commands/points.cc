// The model points command: prints a scorecard as aligned tables or as one CSV table.
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/base/text.h"
#include "client/cli/commands/commands.h"
#include "client/cli/output/points_card.h"
#include "client/cli/output/rounding.h"
#include "client/cli/output/table_writer.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"

namespace minrisk::cli {
namespace {

using NameList = std::vector<std::string>;

NameList ConcatenateNames(NameList first, const NameList& second, const NameList& third = {}) {
  first.append_range(second);
  first.append_range(third);
  return first;
}

// Formats the bin numbers in each row (or column) of a pair table: "1..4 9".
NameList FormatBinGroups(const v1::PairAxis& axis) {
  const std::span<const int32_t> groups = AsSpan(axis.groups());
  NameList names(std::ranges::max(groups) + 1);
  for (size_t first = 0, end = 0; first < groups.size(); first = end) {
    while (end < groups.size() && groups[end] == groups[first]) ++end;
    std::string& name = names[groups[first]];
    absl::StrAppend(&name, name.empty() ? "" : " ", first + 1);
    if (end > first + 1) absl::StrAppend(&name, "..", end);
  }
  return names;
}

// Writes the level, from and below cells. All three are empty for the missing-value bin.
void WriteBounds(const v1::Feature& feature, const v1::FeatureTable& table, int bin,
                 TableWriter& out) {
  const auto& levels = feature.category().levels();
  out.AddText(bin < levels.size() ? levels[bin] : "");
  if (!feature.has_number() || bin > table.edges_size()) {
    out.AddText("").AddText("");
    return;
  }
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  out.AddNumber(bin == 0 ? -kInfinity : table.edges(bin - 1));
  out.AddNumber(bin == table.edges_size() ? kInfinity : table.edges(bin));
}

absl::Status WritePointsCsv(const PointsCard& card) {
  const v1::Scorecard& tables = card.model.scorecard();
  TableWriter out(ConcatenateNames({"feature", "bin", "level", "from", "below"},
                                   card.MakeColumnNames(),
                                   {"share", "paired_feature", "paired_bin"}));
  out.AddText("").AddText("base").AddText("").AddText("").AddText("");
  for (const double points : tables.intercept()) out.AddNumber(points);
  out.AddText("").AddText("").AddText("");
  for (int feature_index = 0; feature_index < tables.tables_size(); ++feature_index) {
    const v1::FeatureTable& table = tables.tables(feature_index);
    for (int bin = 0; bin < table.shares_size(); ++bin) {
      out.AddText(card.model.features(feature_index).name()).AddInteger(bin + 1);
      WriteBounds(card.model.features(feature_index), table, bin, out);
      for (const double points : card.GetEntry(table.log_odds(), bin)) out.AddNumber(points);
      out.AddNumber(table.shares(bin)).AddText("").AddText("");
    }
  }
  for (const v1::PairTable& pair : tables.pairs()) {
    const NameList columns = FormatBinGroups(pair.columns());
    for (int entry = 0; const std::string& row : FormatBinGroups(pair.rows())) {
      for (const std::string& column : columns) {
        out.AddText(pair.rows().feature()).AddText(row).AddText("").AddText("").AddText("");
        for (const double points : card.GetEntry(pair.log_odds(), entry++)) out.AddNumber(points);
        out.AddText("").AddText(pair.columns().feature()).AddText(column);
      }
    }
  }
  return out.FlushBuffer();
}

// Formats `points` right-aligned, with a sign.
std::string FormatPointsCell(double points) {
  return absl::StrFormat("%6s", FormatSigned(points, 1));
}

absl::Status PrintFeaturePoints(const PointsCard& card) {
  const v1::Scorecard& tables = card.model.scorecard();
  TableWriter out(
      ConcatenateNames({"feature", "bin", "values"}, card.MakeColumnNames(), {" share"}));
  out.AddText("base").AddText("").AddText("");
  for (const double points : tables.intercept()) out.AddText(FormatPointsCell(points));
  out.AddText("");
  for (int feature_index = 0; feature_index < tables.tables_size(); ++feature_index) {
    const v1::FeatureTable& table = tables.tables(feature_index);
    for (int bin = 0; const std::string& values : card.FormatBinLabels(feature_index)) {
      out.AddText(bin == 0 ? card.model.features(feature_index).name() : "")
          .AddInteger(bin + 1)
          .AddText(values);
      for (const double points : card.GetEntry(table.log_odds(), bin))
        out.AddText(FormatPointsCell(points));
      out.AddText(absl::StrFormat("%6s", FormatPercent(table.shares(bin++))));
    }
  }
  return out.FlushBuffer();
}

// Prints element `k` of each entry as a grid, with the shorter axis horizontal.
absl::Status PrintPairPoints(const PointsCard& card, const v1::PairTable& pair, size_t k) {
  struct GridAxis {
    std::string feature;
    NameList groups;
    size_t stride = 1;
  };
  GridAxis horizontal{pair.columns().feature(), FormatBinGroups(pair.columns())};
  GridAxis vertical{pair.rows().feature(), FormatBinGroups(pair.rows()), horizontal.groups.size()};
  if (horizontal.groups.size() > vertical.groups.size()) std::swap(horizontal, vertical);

  std::cout << "\n"
            << EscapeForTerminal(absl::StrCat(card.MakeColumnNames()[k], " by bins of ",
                                              vertical.feature, " (down) and ", horizontal.feature,
                                              " (across)"))
            << "\n";
  NameList header = {""};
  for (const std::string& group : horizontal.groups)
    header.push_back(absl::StrFormat("%6s", group));
  TableWriter out(header);
  for (size_t row = 0; row < vertical.groups.size(); ++row) {
    out.AddText(vertical.groups[row]);
    for (size_t column = 0; column < horizontal.groups.size(); ++column) {
      out.AddText(FormatPointsCell(
          card.GetEntry(pair.log_odds(), row * vertical.stride + column * horizontal.stride)[k]));
    }
  }
  return out.FlushBuffer();
}

}  // namespace

absl::Status ShowPoints(const Client& client, const std::string& model) {
  ASSIGN_OR_RETURN(const v1::Version version, client.GetVersion(model));
  ASSIGN_OR_RETURN(v1::Model parameters, FetchParameters(client, version));
  ASSIGN_OR_RETURN(const PointsCard card, MakePointsCard(version, std::move(parameters)));
  PrintDiagnostic(card.FormatInstructions());
  if (isatty(STDOUT_FILENO) != 1) return WritePointsCsv(card);
  RETURN_IF_ERROR(PrintFeaturePoints(card));
  for (const v1::PairTable& pair : card.model.scorecard().pairs()) {
    for (size_t k = 0; k < card.versus.size(); ++k) RETURN_IF_ERROR(PrintPairPoints(card, pair, k));
  }
  return absl::OkStatus();
}

}  // namespace minrisk::cli
