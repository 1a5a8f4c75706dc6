#include "core/policy/action_ranges.h"

#include <algorithm>

#include "core/policy/action_selector.h"

namespace minrisk {
namespace {

constexpr size_t kMaxClassesWithRanges = 6;

// A range that is narrower than this, relative to its upper end, comes from rounding.
constexpr double kMinRelativeWidth = 1e-12;

// Finds each action's range of p, where two classes have the probabilities p and 1 - p. Each risk
// is linear in p, so an action that is selected at both ends of an interval is selected within it.
struct RangeSearch {
  size_t SelectAction(double probability) const {
    Columns<double> posterior(selector.policy().classes().size(), 1);
    posterior[class_index][0] = probability;
    posterior[other_class_index][0] = 1 - probability;
    return selector.SelectHypotheticalActions(posterior, 0).actions[0];
  }

  // The probability at which two actions have equal risks.
  double FindIntersection(size_t first, size_t second) const {
    const auto intercept = [&](size_t a) { return selector.GetLoss(a, other_class_index, 0); };
    const auto slope = [&](size_t a) { return selector.GetLoss(a, class_index, 0) - intercept(a); };
    return (intercept(second) - intercept(first)) / (slope(first) - slope(second));
  }

  // `low_action` is selected at `low`, and `high_action` at `high`.
  void SplitInterval(double low, size_t low_action, double high, size_t high_action) {
    const double boundary = low_action == high_action
                                ? high
                                : std::clamp(FindIntersection(low_action, high_action), low, high);
    const size_t action = low < boundary && boundary < high ? SelectAction(boundary) : low_action;
    if (action == low_action || action == high_action) {
      AppendRange(low, boundary, low_action);
      AppendRange(boundary, high, high_action);
    } else {
      SplitInterval(low, low_action, boundary, action);
      SplitInterval(boundary, action, high, high_action);
    }
  }

  void AppendRange(double low, double high, size_t action) {
    if (!(low < high)) return;
    const Policy& policy = selector.policy();
    const std::string& name = policy.actions()[action];
    if (ranges.empty() ||
        (ranges.back().action() != name && high - low > kMinRelativeWidth * high)) {
      v1::ActionRange& range = ranges.emplace_back();
      range.set_class_name(policy.classes()[class_index]);
      range.set_other_class(policy.classes()[other_class_index]);
      range.set_low(low);
      range.set_action(name);
    }
    ranges.back().set_high(high);
  }

  const ActionSelector& selector;
  size_t class_index;
  size_t other_class_index;
  std::vector<v1::ActionRange> ranges;
};

}  // namespace

std::vector<v1::ActionRange> ComputeActionRanges(const Policy& policy) {
  const size_t class_count = policy.classes().size();
  if (!policy.fields().empty() || class_count > kMaxClassesWithRanges) return {};
  const CompiledPolicy compiled = *CompilePolicy(policy, policy.classes());
  CellErrorCollector no_errors;
  const ActionSelector selector(compiled, Frame(), no_errors);
  std::vector<v1::ActionRange> ranges;
  for (size_t c = 0; c < class_count; ++c) {
    for (size_t other = c + 1; other < class_count; ++other) {
      RangeSearch search{selector, c, other, {}};
      search.SplitInterval(0, search.SelectAction(0), 1, search.SelectAction(1));
      ranges.append_range(search.ranges);
    }
  }
  return ranges;
}

}  // namespace minrisk
