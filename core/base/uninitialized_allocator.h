#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace minrisk {

// Leaves a vector's elements uninitialized. A large vector's memory is then committed only as it is
// written, and in huge pages, which avoids most page faults.
template <typename T>
struct UninitializedAllocator {
  // NOLINTBEGIN(readability-identifier-naming): the standard's names.
  using value_type = T;

  T* allocate(size_t count) {
    constexpr size_t kHugePageBytes = size_t{2} << 20;
    T* const cells = std::allocator<T>().allocate(count);
    if (const size_t pages = count * sizeof(T) / kHugePageBytes; pages > 1) {
      const size_t skipped = -reinterpret_cast<uintptr_t>(cells) % kHugePageBytes;
      madvise(reinterpret_cast<char*>(cells) + skipped, (pages - 1) * kHugePageBytes,
              MADV_HUGEPAGE);
    }
    return cells;
  }
  void deallocate(T* cells, size_t count) { std::allocator<T>().deallocate(cells, count); }

  void construct(T* /*cell*/) {}
  // NOLINTEND(readability-identifier-naming)

  bool operator==(const UninitializedAllocator&) const = default;
};

}  // namespace minrisk
