#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/uninitialized_allocator.h"

namespace minrisk {

// Kernels load and store whole vectors, so a column's capacity is a multiple of this many cells.
inline constexpr size_t kPadding = 16;

// The number of rows scored at a time, chosen so that a block's working set fits in the cache.
inline constexpr size_t kBlockRows = 256;

constexpr size_t RoundUp(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

// A non-owning view of consecutive rows of padded columns. view[j][i] is row i of column j.
template <typename T>
struct ColumnsView {
  T* data = nullptr;
  size_t stride = 0;
  size_t count = 0;
  size_t rows = 0;

  T* operator[](size_t column) const { return data + column * stride; }
};

// A column-major matrix, zeroed and padded for the kernels. columns[j][i] is row i of column j.
template <typename T>
class Columns {
 public:
  Columns() = default;
  Columns(size_t count, size_t rows) : Columns(count, rows, UninitializedTag()) {
    std::fill_n(cells_.data(), cells_.size(), T{});
  }

  // Zeroes only the padding. The caller must write every other cell.
  static Columns CreateUninitialized(size_t count, size_t rows) {
    if (rows < kPadding) return {count, rows};
    Columns columns(count, rows, UninitializedTag());
    for (size_t j = 0; j < count; ++j) std::fill(columns[j] + rows, columns[j + 1], T{});
    return columns;
  }

  size_t count() const { return count_; }
  size_t rows() const { return rows_; }

  T* operator[](size_t column) { return cells_.data() + start_ + column * stride_; }
  const T* operator[](size_t column) const { return cells_.data() + start_ + column * stride_; }

  ColumnsView<T> view() { return {(*this)[0], stride_, count_, rows_}; }

  // Requires `first` to be a multiple of kPadding.
  ColumnsView<const T> view(size_t first, size_t rows) const {
    return {count_ == 0 ? nullptr : (*this)[0] + first, stride_, count_, rows};
  }

 private:
  static constexpr size_t kCellsPerCacheLine = 64 / sizeof(T);

  struct UninitializedTag {};

  Columns(size_t count, size_t rows, UninitializedTag /*unused*/)
      : count_(count),
        rows_(rows),
        // The extra cache line keeps columns of 2^k rows from mapping to one cache set.
        stride_(RoundUp(rows, kPadding) + (rows > kPadding ? kCellsPerCacheLine : 0)),
        cells_(count == 0 ? 0 : count * stride_ + kCellsPerCacheLine),
        start_(-reinterpret_cast<uintptr_t>(cells_.data()) / sizeof(T) % kCellsPerCacheLine) {}

  size_t count_ = 0;
  size_t rows_ = 0;
  size_t stride_ = 0;
  std::vector<T, UninitializedAllocator<T>> cells_;
  size_t start_ = 0;  // The index of the first cache-line-aligned cell. Affects only performance.
};

}  // namespace minrisk
