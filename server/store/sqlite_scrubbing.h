// When SQLite moves rows between pages, it may leave copies in a page's unallocated space, which
// secure_delete does not zero. They would remain after the rows are deleted.
#pragma once

#include <cstdint>

namespace minrisk::server {

// The first byte of a table b-tree leaf page.
inline constexpr unsigned char kTableLeaf = 0x0d;

// Some other pages start with a page number. Up to this limit, its first byte is not kTableLeaf.
inline constexpr int64_t kMaxScrubbedPages = (int64_t{kTableLeaf} << 24) - 1;

// Returns the name of a VFS that wraps the default one and zeroes unallocated space on each write
// to a database file. The file must be limited to kMaxScrubbedPages.
const char* GetScrubbingVfsName();

}  // namespace minrisk::server
