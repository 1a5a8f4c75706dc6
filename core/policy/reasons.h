#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/models/model.h"
#include "core/policy/action_selector.h"
#include "core/schema/rows.h"
#include "minrisk/result_columns.h"

namespace minrisk {

// Borrows from the model and the policy.
struct Reason {
  const std::string* feature = nullptr;
  const v1::Wording* wording = nullptr;  // Null if the policy has none for the feature.
  double push = 0;
};

using RowReasons = absl::InlinedVector<Reason, kMaxReasons>;

// For each of `rows`, a block that starts at the frame's row `first_row`, returns the features that
// contribute most to selecting its entry of `actions` over the favorable action.
//
// If the favorable action's loss exceeds the other's by d_c in class c, it is rejected when
//
//   log sum_{d_c > 0} d_c P(c) - log sum_{d_c < 0} |d_c| P(c) > 0.
//
// A feature's `push` is the change in that expression due to its contribution. With two classes,
// that is its contribution to the log-odds.
std::vector<RowReasons> FindReasons(const Model& model, std::span<const double> priors,
                                    const ActionSelector& selector, const EncodedRows& rows,
                                    size_t first_row, std::span<const int32_t> actions);

}  // namespace minrisk
