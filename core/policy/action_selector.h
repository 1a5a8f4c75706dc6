// The Bayes decision rule, and the only code that selects an action:
//
//   risk(a | x) = sum_c loss(a, c) P(c | x),    action = argmin_a risk(a | x)
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "core/base/columns.h"
#include "core/base/errors.h"
#include "core/policy/policy.h"
#include "core/schema/field.h"

namespace minrisk {

// A policy whose classes are matched to a model's. Borrows the policy.
struct CompiledPolicy {
  const Policy* policy = nullptr;
  std::vector<size_t> class_indices;  // Per class of the model, its index in the policy.
  size_t good_class = 0;
};

// InvalidArgument if the policy's classes are not the model's `classes`.
absl::StatusOr<CompiledPolicy> CompilePolicy(const Policy& policy,
                                             std::span<const std::string> classes,
                                             size_t good_class = 0);

struct SelectedActions {
  Columns<double> risks;                    // A column per action.
  absl::InlinedVector<int32_t, 1> actions;  // Per row, an index into Policy::actions().
};

// A compiled policy that is bound to the rows of a frame. Borrows both. Thread-safe.
class ActionSelector {
 public:
  // Reads the fields on which losses depend, and adds to `errors` those that are missing or
  // negative. The selector must not be used in that case.
  ActionSelector(const CompiledPolicy& compiled, const Frame& frame, CellErrorCollector& errors);

  const Policy& policy() const { return *compiled_->policy; }

  // The loss of `action` for a row of the frame. `class_index` is in the model's order.
  double GetLoss(size_t action, size_t class_index, size_t row) const {
    return EvaluateLoss(policy().loss(action, compiled_->class_indices[class_index]), row);
  }

  // The action that the policy names, or else the one with the row's minimum loss. A tie goes to
  // the smaller loss in the good class.
  size_t FindFavorableAction(size_t row) const;

  // Selects an action for each row of `posteriors`, which are the frame's from `first_row` on. A
  // row with a v1::Flag bit in `flags` takes the unsure action, if there is one. A tie in risk, up
  // to rounding, goes to the action whose maximum loss is smallest, then to the first.
  SelectedActions SelectActions(const Columns<double>& posteriors, size_t first_row,
                                std::span<const uint32_t> flags) const {
    return SelectActions(posteriors, first_row, /*row_stride=*/1, flags);
  }

  // As SelectActions, for hypothetical and unflagged posteriors that all belong to one `row`.
  SelectedActions SelectHypotheticalActions(const Columns<double>& posteriors, size_t row) const {
    return SelectActions(posteriors, row, /*row_stride=*/0, {});
  }

 private:
  SelectedActions SelectActions(const Columns<double>& posteriors, size_t first_row,
                                size_t row_stride, std::span<const uint32_t> flags) const;

  double EvaluateLoss(const Policy::Loss& loss, size_t row) const {
    return loss.field ? loss.fixed + loss.per_unit * loss_fields_[*loss.field].values()[row]
                      : loss.fixed;
  }

  size_t class_count() const { return compiled_->class_indices.size(); }
  double FindMaxLoss(size_t action, size_t row) const;

  const CompiledPolicy* compiled_;
  std::vector<FieldValues> loss_fields_;  // Per Policy::fields().
};

}  // namespace minrisk
