#include "core/schema/canonical_order.h"

#include <algorithm>
#include <utility>

#include "core/kernels/sort.h"

namespace minrisk {
namespace {

// Runs of two or more rows that are equal in all columns compared so far.
using TiedRuns = std::vector<std::span<SortEntry>>;

// Sorts each run of `ties` by `cells`, and returns the ties that remain. The first few columns
// order most rows, which are then not compared on later columns.
template <typename Cells>
TiedRuns BreakTies(const TiedRuns& ties, const Cells& cells) {
  TiedRuns remaining_ties;
  for (const std::span<SortEntry> run : ties) {
    for (SortEntry& row : run) row.key = EncodeSortKey(cells[row.item]);
    if (!std::ranges::is_sorted(run, {}, &SortEntry::key)) SortEntries(run);
    for (size_t begin = 0, end = 0; begin < run.size(); begin = end) {
      while (end < run.size() && run[end].key == run[begin].key) ++end;
      if (end - begin > 1) remaining_ties.push_back(run.subspan(begin, end - begin));
    }
  }
  return remaining_ties;
}

}  // namespace

MergedRows SortAndMergeRows(std::span<const TypedColumn> columns, std::span<const int32_t> labels,
                            std::span<const double> weights) {
  std::vector<SortEntry> order(labels.size());
  for (size_t row = 0; row < order.size(); ++row) order[row].item = row;
  TiedRuns ties = {order};
  for (const TypedColumn& column : columns) ties = BreakTies(ties, column.values);
  ties = BreakTies(ties, labels);
  BreakTies(ties, weights);  // Fixes the order in which equal rows' weights are added.

  MergedRows merged;
  merged.rows.reserve(order.size());
  merged.weights.reserve(order.size());
  merged.merged_indices.resize(order.size());
  auto tie = ties.begin();
  for (size_t position = 0; position < order.size();) {
    const bool tied = tie != ties.end() && tie->data() == &order[position];
    const std::span<const SortEntry> equal_rows = tied ? *tie++ : std::span(&order[position], 1);
    double weight = 0;
    for (const SortEntry& row : equal_rows) {
      weight += weights[row.item];
      merged.merged_indices[row.item] = merged.rows.size();
    }
    merged.rows.push_back(equal_rows[0].item);
    merged.weights.push_back(weight);
    position += equal_rows.size();
  }
  return merged;
}

}  // namespace minrisk
