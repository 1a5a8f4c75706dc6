// Detection of the totals row that spreadsheets often have below a table.
#pragma once

#include <vector>

#include "client/cli/input/csv_splitter.h"
#include "minrisk/v1/table.pb.h"

namespace minrisk::cli {

// Returns true if `row` is a label such as "SumLanes" followed only by numbers. "Average" is a
// common categorical level, so it matches only if `below_totals` is true.
bool LooksLikeTotals(const CellList& row, bool below_totals);

// Detects a totals row from the column sums, regardless of its label.
class ColumnSums {
 public:
  // Call with the chunks of one table in order. If the last row of `chunk` is the sum of all
  // preceding rows, and that is unlikely to be chance, removes it and returns true.
  bool DropTotals(v1::Table& chunk);

 private:
  struct RunningSum {
    double total = 0;
    double max_magnitude = 0;  // Maximum absolute value.

    void AddValue(double value);
  };

  bool EndsInTotals(const v1::Table& chunk) const;

  std::vector<RunningSum> sums_;  // Per column.
};

}  // namespace minrisk::cli
