#pragma once

#include <cstddef>
#include <vector>

#include "core/schema/rows.h"

namespace minrisk {

// Returns the row order of a k-d tree over the numeric columns, whose leaves are runs of
// kTilePoints rows. The rows of a tile are thus as close as the dimensionality allows.
std::vector<size_t> OrderIntoTiles(const EncodedRows& rows);

}  // namespace minrisk
