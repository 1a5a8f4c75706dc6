#pragma once

#include "core/base/columns.h"

namespace minrisk {

// Converts each row's log-`terms` to probabilities that sum to 1, without overflow, and writes
// their log-sum-exp to log_totals[row], which is padded. A NaN term counts as minus infinity. A row
// with no other terms gets probabilities of 0, and a log total of minus infinity.
void ApplySoftmax(ColumnsView<double> terms, double* log_totals);

// Computes only the probabilities. Returns whether every row, padding included, has a finite term.
bool ConvertToProbabilities(ColumnsView<double> terms);

// Computes only the log-sum-exp of `terms`, and adds it to out[row].
void AddLogTotals(ColumnsView<const double> terms, double* out);

}  // namespace minrisk
