#include "core/analysis/evaluation_record.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "core/schema/cell.h"
#include "core/schema/quantiles.h"

namespace minrisk {
namespace {

constexpr size_t kMaxAuditValues = 10;
constexpr size_t kAuditBandCount = 5;
constexpr size_t kMaxAuditLevels = 50;
constexpr double kNormal95 = 1.959963984540054;

template <typename Member>
std::vector<double> ExtractTerms(const EvaluationRecord& record, Member RowDecision::* member) {
  std::vector<double> terms(record.decisions.size());
  std::ranges::transform(record.decisions, terms.begin(), member);
  return terms;
}

// The groups of an audit column. The last is for missing values.
struct RowGrouping {
  std::vector<std::string> names;
  std::vector<size_t> group_indices;  // Per row.
};

RowGrouping GroupRows(const TypedColumn& column, std::span<const double> weights) {
  std::vector<WeightedValue> weighted_values = SumWeightsByValue(column.values.data(), weights);
  RowGrouping grouping;
  std::vector<QuantileBin> bands;
  std::vector<size_t> level_groups;
  if (column.feature.has_number()) {
    bands = ComputeQuantileBins(weighted_values, weighted_values.size() <= kMaxAuditValues
                                                     ? kMaxAuditValues
                                                     : kAuditBandCount);
    for (const QuantileBin& band : bands) {
      grouping.names.push_back(FormatNumber(band.low) +
                               (band.low == band.high ? "" : " to " + FormatNumber(band.high)));
    }
  } else {
    const auto& levels = column.feature.category().levels();
    std::erase_if(weighted_values, [&](const WeightedValue& entry) {
      return levels[static_cast<int>(entry.value)] == column.feature.category().pooled_level();
    });
    std::ranges::stable_sort(weighted_values, std::greater(), &WeightedValue::weight);
    const size_t named_group_count = std::min(weighted_values.size(), kMaxAuditLevels);
    level_groups.assign(levels.size(), named_group_count);
    for (size_t rank = 0; rank < named_group_count; ++rank) {
      const auto level = static_cast<int>(weighted_values[rank].value);
      level_groups[level] = rank;
      grouping.names.push_back(levels[level]);
    }
    grouping.names.emplace_back("(all others)");
  }
  for (const double value : column.values) {
    if (std::isnan(value)) {
      grouping.group_indices.push_back(grouping.names.size());
    } else {
      grouping.group_indices.push_back(column.feature.has_number()
                                           ? FindQuantileBin(bands, value)
                                           : level_groups[static_cast<size_t>(value)]);
    }
  }
  grouping.names.emplace_back();
  return grouping;
}

v1::Difference ComputePairedDifference(const std::string& metric, std::vector<double> terms,
                                       const std::vector<double>& other_terms,
                                       const std::vector<double>& weights,
                                       std::span<const size_t> group_indices) {
  std::ranges::transform(terms, other_terms, terms.begin(), std::minus());
  const double mean = ComputeWeightedMean(terms, weights);
  double sum_of_squares = 0;
  std::vector<double> group_sums(group_indices.empty() ? 0 : std::ranges::max(group_indices) + 1);
  for (size_t i = 0; i < terms.size(); ++i) {
    const double residual = terms[i] - mean;
    if (group_indices.empty()) {
      sum_of_squares += weights[i] * residual * residual;
    } else {
      group_sums[group_indices[i]] += weights[i] * residual;
    }
  }
  for (const double sum : group_sums) sum_of_squares += sum * sum;
  const double margin =
      kNormal95 * std::sqrt(sum_of_squares) / std::accumulate(weights.begin(), weights.end(), 0.0);
  v1::Difference difference;
  difference.set_metric(metric);
  difference.set_value(mean);
  difference.set_low(mean - margin);
  difference.set_high(mean + margin);
  return difference;
}

}  // namespace

v1::Outcomes SumOutcomes(const EvaluationRecord& record, std::span<const std::string> actions,
                         std::span<const std::string> classes) {
  const std::vector<double>& weights = record.rows.weights;
  v1::Outcomes outcomes;
  outcomes.set_expected_loss(
      ComputeWeightedMean(ExtractTerms(record, &RowDecision::expected_loss), weights));
  outcomes.set_realised_loss(
      ComputeWeightedMean(ExtractTerms(record, &RowDecision::realized_loss), weights));
  outcomes.set_approval_rate(
      ComputeWeightedMean(ExtractTerms(record, &RowDecision::favorable), weights));
  outcomes.set_flagged_rate(
      ComputeWeightedMean(ExtractTerms(record, &RowDecision::flagged), weights));
  outcomes.set_baseline_loss(std::ranges::min(record.constant_action_losses) /
                             std::accumulate(weights.begin(), weights.end(), 0.0));

  struct GroupTotals {
    std::vector<double> by_class;
    double expected = 0;
    double realized = 0;
  };
  std::vector<GroupTotals> sums(actions.size(), {std::vector<double>(classes.size())});
  for (size_t i = 0; i < weights.size(); ++i) {
    const RowDecision& decision = record.decisions[i];
    GroupTotals& action_sums = sums[decision.action];
    action_sums.by_class[record.rows.labels[i]] += weights[i];
    action_sums.expected += weights[i] * decision.expected_loss;
    action_sums.realized += weights[i] * decision.realized_loss;
  }
  for (size_t a = 0; a < actions.size(); ++a) {
    v1::ActionOutcome& outcome = *outcomes.add_actions();
    outcome.set_action(actions[a]);
    for (size_t c = 0; c < classes.size(); ++c)
      (*outcome.mutable_rows())[classes[c]] = sums[a].by_class[c];
    const double rows = std::accumulate(sums[a].by_class.begin(), sums[a].by_class.end(), 0.0);
    if (rows == 0) continue;
    outcome.set_expected_loss(sums[a].expected / rows);
    outcome.set_realised_loss(sums[a].realized / rows);
  }
  return outcomes;
}

std::vector<v1::AuditGroup> ComputeAuditGroups(const EvaluationRecord& record,
                                               const TypedColumn& column) {
  const RowMetrics& rows = record.rows;
  const RowGrouping grouping = GroupRows(column, rows.weights);
  struct GroupTotals {
    double rows = 0;
    double predicted = 0;
    double bad = 0;
    double approved = 0;
  };
  std::vector<GroupTotals> sums(grouping.names.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    GroupTotals& group = sums[grouping.group_indices[i]];
    group.rows += rows.weights[i];
    group.predicted += rows.weights[i] * rows.bad_probabilities[i];
    if (std::cmp_not_equal(rows.labels[i], rows.good_class)) group.bad += rows.weights[i];
    if (!record.decisions.empty() && record.decisions[i].favorable)
      group.approved += rows.weights[i];
  }
  std::vector<v1::AuditGroup> groups;
  for (size_t g = 0; g < sums.size(); ++g) {
    if (sums[g].rows == 0) continue;
    v1::AuditGroup& group = groups.emplace_back();
    group.set_column(column.feature.name());
    group.set_group(grouping.names[g]);
    group.set_rows(sums[g].rows);
    group.set_predicted(sums[g].predicted / sums[g].rows);
    group.set_observed(sums[g].bad / sums[g].rows);
    if (!record.decisions.empty()) group.set_approval_rate(sums[g].approved / sums[g].rows);
  }
  return groups;
}

std::vector<v1::Difference> CompareEvaluations(const EvaluationRecord& first,
                                               const EvaluationRecord& second,
                                               std::span<const size_t> group_indices) {
  std::vector<v1::Difference> differences;
  const auto add_difference = [&](const std::string& metric, const auto& get_terms) {
    std::vector<double> terms = get_terms(first);
    if (terms.empty()) return;
    differences.push_back(ComputePairedDifference(metric, std::move(terms), get_terms(second),
                                                  first.rows.weights, group_indices));
  };
  add_difference("auc",
                 [](const EvaluationRecord& record) { return ComputeAucTerms(record.rows); });
  add_difference("log_loss", [](const EvaluationRecord& record) { return record.rows.log_losses; });
  add_difference("brier", [](const EvaluationRecord& record) { return record.rows.brier_scores; });
  add_difference("realised_loss", [](const EvaluationRecord& record) {
    return ExtractTerms(record, &RowDecision::realized_loss);
  });
  return differences;
}

}  // namespace minrisk
