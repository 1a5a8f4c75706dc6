#pragma once

#include <cstddef>
#include <deque>
#include <fstream>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "minrisk/v1/table.pb.h"

namespace minrisk::cli {

// Buffers the tables of a file for a second pass, since a pipe cannot be read again and a file may
// change. Tables beyond `max_memory_bytes` spill to an unlinked file in $TMPDIR.
class TableSpool {
 public:
  explicit TableSpool(size_t max_memory_bytes = size_t{32} << 20)
      : free_memory_bytes_(max_memory_bytes) {}

  // All calls must precede the first PopTable.
  absl::Status PushTable(const v1::Table& table);

  // Returns the tables in FIFO order, then nullopt.
  absl::StatusOr<std::optional<v1::Table>> PopTable();

 private:
  absl::Status OpenFile();

  size_t free_memory_bytes_;
  std::deque<std::string> memory_tables_;  // Serialized. They precede those in the file.
  std::deque<size_t> file_table_sizes_;
  std::streamoff read_offset_ = 0;
  std::fstream file_;
};

}  // namespace minrisk::cli
