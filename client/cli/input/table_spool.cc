#include "client/cli/input/table_spool.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/base/status_macros.h"

namespace minrisk::cli {
namespace {

absl::Status MakeSpoolError(int error_number) {
  return absl::ErrnoToStatus(
      error_number == 0 ? EIO : error_number,
      "cannot hold the rows in a temporary file. Set TMPDIR to a directory with free space");
}

}  // namespace

absl::Status TableSpool::OpenFile() {
  std::error_code error;
  std::string path = std::filesystem::temp_directory_path(error) / "minrisk-XXXXXX";
  if (error) return MakeSpoolError(error.value());
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) return MakeSpoolError(errno);
  file_.open(path, std::ios::in | std::ios::out | std::ios::binary);
  unlink(path.c_str());
  close(descriptor);
  return absl::OkStatus();
}

absl::Status TableSpool::PushTable(const v1::Table& table) {
  std::string bytes = table.SerializeAsString();
  if (file_table_sizes_.empty()) {
    if (bytes.size() <= free_memory_bytes_) {
      free_memory_bytes_ -= bytes.size();
      memory_tables_.push_back(std::move(bytes));
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(OpenFile());
  }
  file_table_sizes_.push_back(bytes.size());
  return file_.write(bytes.data(), std::ssize(bytes)).flush() ? absl::OkStatus()
                                                              : MakeSpoolError(errno);
}

absl::StatusOr<std::optional<v1::Table>> TableSpool::PopTable() {
  std::string bytes;
  if (!memory_tables_.empty()) {
    bytes = std::move(memory_tables_.front());
    memory_tables_.pop_front();
  } else if (!file_table_sizes_.empty()) {
    bytes.resize(file_table_sizes_.front());
    file_table_sizes_.pop_front();
    if (!file_.seekg(read_offset_).read(bytes.data(), std::ssize(bytes)))
      return MakeSpoolError(errno);
    read_offset_ += std::ssize(bytes);
  } else {
    return std::nullopt;
  }
  v1::Table table;
  if (!table.ParseFromString(bytes)) return MakeSpoolError(EIO);
  return table;
}

}  // namespace minrisk::cli
