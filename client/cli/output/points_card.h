// A scorecard scaled to points, for both the terminal and the HTML report.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "minrisk/v1/registry.pb.h"

namespace minrisk::cli {

// Every entry of a scorecard as points for the good class, with one number against each other
// class. The intercept, plus a row's entry in each table, is then its total t_c against class c:
//
//   score = -points_to_double * log2(sum_c 2^(-t_c / points_to_double))
//
// With two classes, that is the one total itself.
struct PointsCard {
  // Returns the entry at `index` in `table`: one value per class in `versus`.
  std::span<const double> GetEntry(const google::protobuf::RepeatedField<double>& table,
                                   int index) const {
    return {table.data() + index * versus.size(), versus.size()};
  }

  // Returns "points" or, with more than two classes, "points_vs_CLASS" for each class in `versus`.
  std::vector<std::string> MakeColumnNames() const;

  // Returns a label per bin of `feature`: "below 2.5", "2.5 to 7", "rent", "(blank)".
  std::vector<std::string> FormatBinLabels(int feature) const;

  // Returns the text that explains how to compute a score from the tables.
  std::string FormatInstructions() const;

  // Its `log_odds` and `intercept` fields hold points.
  v1::Model model;
  // The classes other than the good one.
  std::vector<std::string> versus;
};

// Returns FailedPrecondition, with the reason, if `version` has no points table.
absl::StatusOr<PointsCard> MakePointsCard(const v1::Version& version, v1::Model model);

// The label of a missing value in the report and the terminal.
inline constexpr const char* kMissingValueLabel = "(blank)";

}  // namespace minrisk::cli
