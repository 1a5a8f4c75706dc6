#include "server/store/sqlite_scrubbing.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "sqlite3.h"

namespace minrisk::server {
namespace {

constexpr int kMinPageBytes = 512;

struct ScrubbingIoMethods : sqlite3_io_methods {
  const sqlite3_io_methods* base;
};

// A table leaf page has an 8-byte header, a 2-byte pointer per cell, unallocated space, and cells:
// https://www.sqlite.org/fileformat2.html#b_tree_pages
void ScrubPage(std::span<unsigned char> page) {
  const auto read_uint16 = [&](size_t offset) {
    return size_t{page[offset]} * 256 + page[offset + 1];
  };
  const size_t start = 8 + 2 * read_uint16(3);
  const size_t end = read_uint16(5) == 0 ? page.size() : read_uint16(5);
  if (start < end && end <= page.size()) std::ranges::fill(page.subspan(start, end - start), 0);
}

// A database file is written a whole page at a time.
int WriteScrubbedPage(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
  const auto write = static_cast<const ScrubbingIoMethods*>(file->pMethods)->base->xWrite;
  const auto* bytes = static_cast<const unsigned char*>(data);
  if (size < kMinPageBytes || bytes[0] != kTableLeaf) return write(file, data, size, offset);
  std::array<unsigned char, 65536> page_buffer;
  std::copy_n(bytes, size, page_buffer.begin());
  ScrubPage(std::span(page_buffer).first(size));
  return write(file, page_buffer.data(), size, offset);
}

int OpenScrubbedFile(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags,
                     int* flags_out) {
  sqlite3_vfs* base = sqlite3_vfs_find(nullptr);
  const int result = base->xOpen(base, name, file, flags, flags_out);
  if (result != SQLITE_OK || (flags & SQLITE_OPEN_MAIN_DB) == 0) return result;
  static const ScrubbingIoMethods kMethods = [&] {
    ScrubbingIoMethods methods{*file->pMethods, file->pMethods};
    methods.xWrite = WriteScrubbedPage;
    return methods;
  }();
  file->pMethods = &kMethods;
  return SQLITE_OK;
}

}  // namespace

const char* GetScrubbingVfsName() {
  static const sqlite3_vfs* const kRegistered = [] {
    static sqlite3_vfs vfs = *sqlite3_vfs_find(nullptr);
    vfs.zName = "minrisk";
    vfs.xOpen = OpenScrubbedFile;
    sqlite3_vfs_register(&vfs, /*makeDflt=*/0);
    return &vfs;
  }();
  return kRegistered->zName;
}

}  // namespace minrisk::server
