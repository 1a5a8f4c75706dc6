#include "core/models/knn/tiles.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

#include "core/kernels/pairwise.h"
#include "core/schema/quantiles.h"

namespace minrisk {
namespace {

// Estimates the ranges from a subsample of `order`, which must have more than kTilePoints rows.
size_t FindWidestColumn(const Columns<double>& numbers, std::span<const size_t> order) {
  std::vector<double> widths;
  std::vector<double> cells(kTilePoints / 4);
  for (size_t j = 0; j < numbers.count(); ++j) {
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i] = numbers[j][order[i * order.size() / cells.size()]];
    }
    const auto [low, high] = FindMinMax(cells);
    widths.push_back(std::fmax(high - low, 0));
  }
  return std::ranges::max_element(widths) - widths.begin();
}

}  // namespace

std::vector<size_t> OrderIntoTiles(const EncodedRows& rows) {
  std::vector<size_t> order(rows.size());
  std::ranges::iota(order, 0);
  std::vector<std::span<size_t>> nodes = {order};
  while (!nodes.empty() && rows.numbers.count() > 0) {
    const std::span<size_t> node = nodes.back();
    nodes.pop_back();
    if (node.size() <= kTilePoints) continue;
    const double* const cells = rows.numbers[FindWidestColumn(rows.numbers, node)];
    const std::span<size_t> lower = node.first(RoundUp(node.size() / 2, kTilePoints));
    std::ranges::nth_element(node, lower.end(), {}, [&](size_t i) {
      return std::isnan(cells[i]) ? std::numeric_limits<double>::infinity() : cells[i];
    });
    nodes.insert(nodes.end(), {lower, node.subspan(lower.size())});
  }
  return order;
}

}  // namespace minrisk
