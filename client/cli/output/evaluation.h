// Terminal output of evaluation metrics.
#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "client/cli/output/table_writer.h"
#include "minrisk/v1/evaluation.pb.h"

namespace minrisk::cli {

// Returns the index of the better assessment, or nullopt if the confidence interval includes 0.
std::optional<int> FindBetterAssessment(const v1::Difference& difference);

// Writes a blank line and `title` to `out`, and returns a writer for an aligned table below it.
TableWriter StartTable(absl::string_view title, const std::vector<std::string>& header,
                       std::ostream& out);

// Formats `metrics` on one line: "AUC 0.8125, Gini 0.625, ...".
std::string FormatMetricsLine(const v1::Metrics& metrics);

// Writes the versions' metrics side by side and their differences, then each version's calibration,
// actions and audit groups, then the warnings.
absl::Status PrintEvaluation(const v1::Evaluation& evaluation, std::ostream& out);

}  // namespace minrisk::cli
