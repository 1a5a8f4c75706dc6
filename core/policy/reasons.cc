#include "core/policy/reasons.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/kernels/softmax.h"

namespace minrisk {
namespace {

constexpr double kMinPush = 1e-9;

// The classes that favor one of two actions, each with its term of the other action's excess risk.
class RiskSum {
 public:
  void AddTerm(size_t class_index, double log_risk) {
    risk_terms_.push_back({class_index, log_risk});
  }
  bool empty() const { return risk_terms_.empty(); }

  // Returns the change in the log of this sum that is due to each feature's contribution.
  std::vector<double> AttributeLogRisk(const Columns<double>& contributions, size_t classes,
                                       size_t row) const {
    const size_t features = contributions.count() / classes;
    std::vector<double> attributions(features);
    if (risk_terms_.size() == 1) {
      for (size_t f = 0; f < features; ++f)
        attributions[f] = contributions[f * classes + risk_terms_[0].class_index][row];
      return attributions;
    }
    // One row of terms with each feature omitted, and a last row with all features.
    Columns<double> terms(risk_terms_.size(), features + 1);
    for (size_t s = 0; s < risk_terms_.size(); ++s) {
      const auto [c, log_risk] = risk_terms_[s];
      for (size_t f = 0; f < features; ++f)
        terms[s][f] = log_risk - contributions[f * classes + c][row];
      terms[s][features] = log_risk;
    }
    Columns<double> logs(1, features + 1);
    AddLogTotals(terms.view(0, features + 1), logs[0]);
    for (size_t f = 0; f < features; ++f) attributions[f] = logs[0][features] - logs[0][f];
    return attributions;
  }

 private:
  struct RiskTerm {
    size_t class_index;
    double log_risk;
  };

  std::vector<RiskTerm> risk_terms_;
};

// Consumes `pushes`, which has one element per feature. Of features that share a code, only the
// strongest is a reason.
RowReasons SelectStrongestReasons(std::span<double> pushes, const FeatureLayout& layout,
                                  const Policy& policy) {
  RowReasons reasons;
  while (reasons.size() < kMaxReasons) {
    const auto strongest = std::ranges::max_element(pushes);
    const double push = std::exchange(*strongest, 0);
    if (push <= kMinPush) break;
    const std::string& name = layout.features[strongest - pushes.begin()].name;
    const v1::Wording* wording = policy.FindWording(name);
    const auto has_same_code = [&](const Reason& reason) {
      return reason.wording != nullptr && reason.wording->code() == wording->code();
    };
    if (wording == nullptr || wording->code().empty() ||
        std::ranges::none_of(reasons, has_same_code)) {
      reasons.push_back({.feature = &name, .wording = wording, .push = push});
    }
  }
  return reasons;
}

}  // namespace

std::vector<RowReasons> FindReasons(const Model& model, std::span<const double> priors,
                                    const ActionSelector& selector, const EncodedRows& rows,
                                    size_t first_row, std::span<const int32_t> actions) {
  std::vector<RowReasons> reasons(rows.size());
  std::vector<size_t> adverse_rows;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (static_cast<size_t>(actions[i]) != selector.FindFavorableAction(first_row + i))
      adverse_rows.push_back(i);
  }
  if (adverse_rows.empty()) return reasons;

  const size_t classes = model.classes().size();
  const EncodedRows gathered = rows.GatherRows(adverse_rows);
  const Columns<double> contributions = model.ComputeContributions(gathered.block(0));
  // With two classes, each RiskSum has one term, whose value does not affect the result.
  const Columns<double> scores = classes == 2 ? Columns<double>(2, adverse_rows.size())
                                              : model.ComputeLogScores(gathered.block(0), priors);
  for (size_t r = 0; r < adverse_rows.size(); ++r) {
    const size_t row = first_row + adverse_rows[r];
    const size_t favorable = selector.FindFavorableAction(row);
    RiskSum against;
    RiskSum in_favor;
    for (size_t c = 0; c < classes; ++c) {
      const double excess =
          selector.GetLoss(favorable, c, row) - selector.GetLoss(actions[adverse_rows[r]], c, row);
      if (excess == 0) continue;
      (excess > 0 ? against : in_favor).AddTerm(c, std::log(std::abs(excess)) + scores[c][r]);
    }
    if (against.empty() || in_favor.empty()) continue;
    std::vector<double> pushes = against.AttributeLogRisk(contributions, classes, r);
    // A NaN difference counts as 0.
    std::ranges::transform(pushes, in_favor.AttributeLogRisk(contributions, classes, r),
                           pushes.begin(),
                           [](double a, double b) { return a - b > 0 ? a - b : 0; });
    reasons[adverse_rows[r]] = SelectStrongestReasons(pushes, model.layout(), selector.policy());
  }
  return reasons;
}

}  // namespace minrisk
