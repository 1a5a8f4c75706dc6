#include "core/kernels/sort.h"

#include "hwy/contrib/sort/vqsort.h"

namespace minrisk {

static_assert(sizeof(SortEntry) == sizeof(hwy::uint128_t) &&
              std::endian::native == std::endian::little);

void SortEntries(std::span<SortEntry> items) {
  thread_local const hwy::Sorter kSorter;
  kSorter(reinterpret_cast<hwy::uint128_t*>(items.data()), items.size(), hwy::SortAscending());
}

}  // namespace minrisk
