#pragma once

#include <malloc.h>

namespace minrisk::server {

// By default glibc raises both thresholds as large blocks are freed, until each thread retains 64
// MiB or more outside any memory budget. Call this before starting any other thread.
inline void SetMallocThresholds() {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  // NOLINTEND(concurrency-mt-unsafe)
}

}  // namespace minrisk::server
