#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "client/cli/commands/score_file.h"
#include "core/policy/policy.h"
#include "minrisk/result_columns.h"

namespace minrisk::cli {

// A group of proto/result_columns.json. An unknown key is a compile error.
struct ResultGroupKey {
  consteval ResultGroupKey(const char* key)  // NOLINT(*-explicit-constructor)
      : group(&kResultColumnGroups.at(
            std::ranges::find(kResultColumnGroups, key, &ResultColumnGroup::key) -
            kResultColumnGroups.begin())) {}

  const ResultColumnGroup* group;
};

// The columns that a command prints from a batch's response. Their names and order come from
// proto/result_columns.json.
template <typename Response>
class ResultColumns {
 public:
  // Writes all of a group's cells for one row.
  using CellWriter = std::function<void(const Response& response, int row, TableWriter& out)>;

  void AddGroup(ResultGroupKey key, CellWriter write) { AddGroup(key, {""}, std::move(write)); }

  // The group's columns repeat for each of `labels`.
  void AddGroup(ResultGroupKey key, std::vector<std::string> labels, CellWriter write) {
    groups_[key.group] = {std::move(labels), std::move(write)};
  }

  std::vector<std::string> ListNames() const {
    std::vector<std::string> names;
    for (const auto& [definition, group] : groups_) {
      for (const std::string& label : group.labels) {
        for (const auto pattern : {definition->first_pattern, definition->second_pattern}) {
          if (pattern.empty()) continue;
          names.push_back(absl::StrReplaceAll(std::string(pattern), {{"{}", label}}));
        }
      }
    }
    return names;
  }

  // This object must outlive the result.
  RowWriter MakeRowWriter(Response response) const {
    return [this, response = std::move(response)](int row, TableWriter& out) {
      for (const auto& [definition, group] : groups_) group.write(response, row, out);
    };
  }

 private:
  struct ColumnGroup {
    std::vector<std::string> labels;
    CellWriter write;
  };

  std::map<const ResultColumnGroup*, ColumnGroup> groups_;  // In the order of kResultColumnGroups.
};

ResultColumns<v1::PredictBatchResponse> MakePredictionColumns(const ScoringArguments& arguments,
                                                              const v1::Model& model);
ResultColumns<v1::DecideBatchResponse> MakeDecisionColumns(const ScoringArguments& arguments,
                                                           const v1::Model& model,
                                                           const Policy& policy, bool is_logged);
// `components` has a label per mixture component, such as "bad_2".
ResultColumns<v1::ExplainBatchResponse> MakeExplanationColumns(
    const v1::Model& model, const std::vector<std::string>& components);
ResultColumns<v1::GetDensityBatchResponse> MakeDensityColumns(const v1::Model& model);

}  // namespace minrisk::cli
