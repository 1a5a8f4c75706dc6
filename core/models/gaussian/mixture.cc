#include "core/models/gaussian/mixture.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/kernels/elementwise.h"
#include "core/kernels/softmax.h"

namespace minrisk {
namespace {

// A difference of log-terms up to this size is accurate to about 1e-10.
constexpr double kMaxLogTerm = 1e6;

}  // namespace

absl::StatusOr<Mixture::Component> Mixture::Component::LoadFromProto(
    const v1::Component& serialized, const FeatureLayout& layout) {
  Component component;
  component.log_weight = std::log(serialized.weight());
  ASSIGN_OR_RETURN(component.gaussian, Gaussian::LoadFromProto(serialized, layout.numeric_count));
  RETURN_IF_ERROR(CheckCount("tables", serialized.tables().size(), layout.level_counts.size()));
  for (int j = 0; j < serialized.tables_size(); ++j) {
    const std::span<const double> table = AsSpan(serialized.tables(j).probabilities());
    RETURN_IF_ERROR(
        PrependLocation(absl::StrCat("tables[", j, "]"),
                        CheckProbabilities("probabilities", table, layout.level_counts[j])));
    std::vector<double>& logs = component.log_tables.emplace_back(1, 0.0);
    for (const double probability : table) logs.push_back(std::log(probability));
    component.level_samplers.emplace_back(table);
  }
  return component;
}

void Mixture::Component::AddLogTable(const RowBlock& rows, size_t column, double* out) const {
  const double* logs = log_tables[column].data() + 1;
  const int32_t* levels = rows.categories[column];
  for (size_t i = 0; i < rows.size(); ++i) out[i] += logs[levels[i]];
}

void Mixture::Component::AddLogTerm(const RowBlock& rows, const MissingPatterns& missing,
                                    double* out) const {
  if (log_weight != 0) RescaleValues({out, rows.size()}, 1, log_weight);
  for (size_t j = 0; j < log_tables.size(); ++j) AddLogTable(rows, j, out);
  gaussian.AddLogDensity(rows.numbers, missing, out);
}

void Mixture::Component::AddLogConditionals(const RowBlock& rows, const MissingPatterns& missing,
                                            const FeatureLayout& layout,
                                            ColumnsView<double> out) const {
  const Columns<double> numbers = gaussian.ComputeLogConditionals(rows.numbers, missing);
  for (size_t f = 0; const FeatureLayout::Feature& feature : layout.features) {
    double* const logs = out[f++];
    if (feature.categorical_index != FeatureLayout::kNone)
      AddLogTable(rows, feature.categorical_index, logs);
    if (feature.numeric_index == FeatureLayout::kNone) continue;
    std::transform(logs, logs + rows.size(), numbers[feature.numeric_index], logs, std::plus());
  }
}

absl::StatusOr<Mixture> Mixture::LoadFromProto(const v1::Mixture& serialized,
                                               const FeatureLayout& layout) {
  Mixture mixture;
  std::vector<double> weights;
  for (const v1::Component& component_proto : serialized.components()) {
    absl::StatusOr<Component> component = Component::LoadFromProto(component_proto, layout);
    RETURN_IF_ERROR(
        PrependLocation(absl::StrCat("components[", weights.size(), "]"), component.status()));
    mixture.any_full_ |= component->gaussian.is_full();
    mixture.components_.push_back(*std::move(component));
    weights.push_back(component_proto.weight());
  }
  RETURN_IF_ERROR(CheckProbabilities("the components' weights", weights, weights.size()));
  mixture.component_sampler_ = WeightedSampler(weights);
  return mixture;
}

MissingPatterns Mixture::FindMissingPatterns(const RowBlock& rows) const {
  return any_full_ ? MissingPatterns(rows.numbers) : MissingPatterns();
}

Columns<double> Mixture::ComputeLogTerms(const RowBlock& rows,
                                         const MissingPatterns& missing) const {
  Columns<double> terms(size(), rows.size());
  for (size_t k = 0; k < size(); ++k) components_[k].AddLogTerm(rows, missing, terms[k]);
  return terms;
}

Columns<double> Mixture::ComputeResponsibilities(const RowBlock& rows) const {
  Columns<double> terms = ComputeLogTerms(rows, FindMissingPatterns(rows));
  Columns<double> log_densities(1, rows.size());
  ApplySoftmax(terms.view(), log_densities[0]);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (std::isfinite(log_densities[0][i])) continue;
    // For a row of zero density, the responsibilities default to the component weights.
    for (size_t k = 0; k < size(); ++k) terms[k][i] = std::exp(components_[k].log_weight);
  }
  return terms;
}

void Mixture::DrawRow(Random& random, DrawnRow& row) const {
  const size_t k = component_sampler_.DrawIndex(random);
  row.numbers = gaussian(k).DrawVector(random);
  for (size_t j = 0; j < components_[k].level_samplers.size(); ++j) {
    row.levels.push_back(GetLevelAtQuantile(k, j, random.DrawUniform()));
  }
}

void Mixture::AddLogDensity(const RowBlock& rows, double* out) const {
  if (size() == 1) {
    components_[0].AddLogTerm(rows, FindMissingPatterns(rows), out);
    return;
  }
  AddLogTotals(ComputeLogTerms(rows, FindMissingPatterns(rows)).view(0, rows.size()), out);
}

bool Mixture::AddLogConditionals(const RowBlock& rows, const FeatureLayout& layout,
                                 ColumnsView<double> out) const {
  const MissingPatterns missing = FindMissingPatterns(rows);
  const Columns<double> terms = ComputeLogTerms(rows, missing);
  // A feature's conditional cannot be subtracted accurately from an infinite or very large term.
  for (size_t k = 0; k < size(); ++k) {
    if (!AreAllValuesFinite({terms[k], rows.size()})) return false;
    if (size() > 1 && HasValueOutside({terms[k], rows.size()}, -kMaxLogTerm, kMaxLogTerm))
      return false;
  }
  if (size() == 1) {
    components_[0].AddLogConditionals(rows, missing, layout, out);
    return true;
  }
  // Column f * size() + k is component k's conditional of feature f, and then its term without f.
  Columns<double> conditionals(out.count * size(), rows.size());
  const size_t stride = conditionals.view().stride;
  for (size_t k = 0; k < size(); ++k) {
    const ColumnsView<double> component_view{conditionals[k], stride * size(), out.count,
                                             rows.size()};
    components_[k].AddLogConditionals(rows, missing, layout, component_view);
    for (size_t f = 0; f < component_view.count; ++f) {
      std::transform(terms[k], terms[k] + rows.size(), component_view[f], component_view[f],
                     std::minus());
    }
  }
  Columns<double> totals(1 + out.count, rows.size());
  AddLogTotals(terms.view(0, rows.size()), totals[0]);
  for (size_t f = 0; f < out.count; ++f) {
    AddLogTotals({conditionals[f * size()], stride, size(), rows.size()}, totals[1 + f]);
    for (size_t i = 0; i < rows.size(); ++i) out[f][i] += totals[0][i] - totals[1 + f][i];
  }
  return true;
}

}  // namespace minrisk
