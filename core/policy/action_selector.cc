#include "core/policy/action_selector.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <utility>

#include "core/base/status_macros.h"
#include "core/base/text.h"

namespace minrisk {
namespace {

// Risks that are this close, relative to the magnitude of their terms, differ only by rounding.
constexpr double kTieTolerance = 1e-12;

}  // namespace

absl::StatusOr<CompiledPolicy> CompilePolicy(const Policy& policy,
                                             std::span<const std::string> classes,
                                             size_t good_class) {
  ASSIGN_OR_RETURN(std::vector<size_t> class_indices, policy.MatchClasses(classes));
  return CompiledPolicy{&policy, std::move(class_indices), good_class};
}

ActionSelector::ActionSelector(const CompiledPolicy& compiled, const Frame& frame,
                               CellErrorCollector& errors)
    : compiled_(&compiled) {
  for (const std::string& name : policy().fields()) {
    const double* amounts =
        loss_fields_.emplace_back(ReadField(frame, name, nullptr, errors)).values();
    if (!errors.empty()) continue;
    for (size_t row = 0; row < frame.row_count() && !errors.full(); ++row) {
      if (amounts[row] >= 0 && amounts[row] <= kMaxLoss) continue;
      errors.AddError(
          frame.GetRowNumber(row), name,
          absl::StrCat("it is ", std::isnan(amounts[row]) ? "missing" : FormatNumber(amounts[row]),
                       ", but the policy's losses depend on it. Specify an amount of 0 or more."));
    }
  }
}

size_t ActionSelector::FindFavorableAction(size_t row) const {
  if (policy().favorable_action()) return *policy().favorable_action();
  return std::ranges::min(std::views::iota(size_t{0}, policy().actions().size()), {},
                          [&](size_t action) {
                            double min_loss = std::numeric_limits<double>::infinity();
                            for (size_t c = 0; c < class_count(); ++c) {
                              min_loss = std::min(min_loss, GetLoss(action, c, row));
                            }
                            return std::pair(min_loss, GetLoss(action, compiled_->good_class, row));
                          });
}

double ActionSelector::FindMaxLoss(size_t action, size_t row) const {
  double max_loss = -std::numeric_limits<double>::infinity();
  for (size_t c = 0; c < class_count(); ++c) max_loss = std::max(max_loss, GetLoss(action, c, row));
  return max_loss;
}

SelectedActions ActionSelector::SelectActions(const Columns<double>& posteriors, size_t first_row,
                                              size_t row_stride,
                                              std::span<const uint32_t> flags) const {
  const size_t row_count = posteriors.rows();
  SelectedActions selected{.risks = {policy().actions().size(), row_count}, .actions = {}};
  selected.actions.resize(row_count);
  Columns<double>& risks = selected.risks;
  Columns<double> magnitudes(risks.count(), row_count);  // Of the terms of each risk.
  for (size_t action = 0; action < risks.count(); ++action) {
    double* const risk = risks[action];
    double* const magnitude = magnitudes[action];
    for (size_t c = 0; c < class_count(); ++c) {
      const Policy::Loss loss = policy().loss(action, compiled_->class_indices[c]);
      const double* posterior = posteriors[c];
      for (size_t i = 0; i < row_count; ++i) {
        const double term = EvaluateLoss(loss, first_row + i * row_stride) * posterior[i];
        risk[i] += term;
        magnitude[i] += std::abs(term);
      }
    }
  }
  for (size_t i = 0; int32_t& result : selected.actions) {
    const size_t row = first_row + i * row_stride;
    size_t best = 0;
    for (size_t action = 1; action < risks.count(); ++action) {
      const double saving = risks[best][i] - risks[action][i];
      const bool is_tie =
          std::abs(saving) <= kTieTolerance * std::max(magnitudes[best][i], magnitudes[action][i]);
      if (is_tie ? FindMaxLoss(action, row) < FindMaxLoss(best, row) : saving > 0) best = action;
    }
    const bool is_flagged = !flags.empty() && flags[i] != 0;
    result = static_cast<int32_t>(is_flagged ? policy().unsure_action().value_or(best) : best);
    ++i;
  }
  return selected;
}

}  // namespace minrisk
