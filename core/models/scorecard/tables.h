// The in-memory representation of a scorecard during fitting.
#pragma once

#include <map>
#include <vector>

#include "core/models/scorecard/problem.h"
#include "minrisk/v1/scorecard.pb.h"

namespace minrisk::scorecard {

// Each table has a column of log-scores per class.
struct ScoreTables {
  // All 0, with no pairs.
  explicit ScoreTables(const BinnedSample& data);

  std::vector<double> intercept;
  // A row for each of a feature's bins, and one for the unknown bin.
  std::vector<Columns<double>> main_effects;
  // Row a * cells(second) + b is for cell a of the first feature and cell b of the second.
  std::map<FeaturePair, Columns<double>> pairs;
};

// Returns the serialized scorecard. It yields the same log-odds for rows with no unknown value,
// except for the pair tables that it drops as negligible.
//
// The result is purified: the component of a pair table that depends on one feature moves to that
// feature's main effect, and each main effect's mean to the intercept. If every table is monotone
// in a feature, so is the served sum, exactly, whichever other features are unknown.
v1::Scorecard SerializeTables(const ScoreTables& tables, const BinnedSample& data);

}  // namespace minrisk::scorecard
