// Files: byte strings too long for one short transaction, such as uploads and models. They are
// written and erased a few MiB per transaction, so that other writers are not starved.
//
// A file expires an hour after its last use, unless its expiry is disabled or a job reads it. An
// incomplete file also expires with its writer's lease, so a killed server leaves no upload.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "server/store/database.h"

namespace minrisk::server {

// One file's records, within a transaction.
class FileRecords {
 public:
  FileRecords(Transaction& transaction, std::string id)
      : transaction_(transaction), id_(std::move(id)) {}

  // Restarts the expiry period. Returns false if the file is deleted, marked expired or permanent.
  bool ExtendExpiry();
  // Makes the file permanent.
  void DisableExpiry();
  // Expires the file now. It is erased once no job reads it.
  void MarkExpired();

  std::string ReadContents() const;
  // `position` is zero-based.
  std::optional<std::string> FindChunk(int64_t position) const;

 private:
  Transaction& transaction_;
  std::string id_;
};

// Erases the expired files. After a failure, a later call erases the remainder.
void EraseExpiredFiles(Database& database);

// Expires every file that is still being written.
void EndFileLeases(Transaction& transaction);

// Writes a new file with a random, unguessable id.
class FileWriter {
 public:
  explicit FileWriter(Database& database);
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  // Discards the committed chunks, unless the file was made permanent or released.
  ~FileWriter();

  const std::string& id() const { return id_; }

  // Commits a transaction for each whole chunk.
  absl::Status WriteBytes(absl::string_view bytes);
  // Stores the last chunk in `transaction`, so a small file needs only one transaction.
  absl::Status FinishFile(Transaction& transaction) const;
  // Stops the destructor from discarding the finished file, which then expires normally.
  void ReleaseFile() { released_ = true; }

 private:
  absl::Status InsertChunk(Transaction& transaction) const;
  // Commits chunk_, and starts lease_renewer_ after the first.
  absl::Status CommitChunk();

  Database& database_;
  const std::string id_;
  std::string chunk_;  // Not stored yet.
  int64_t position_ = 0;
  bool released_ = false;
  std::jthread lease_renewer_;
};

// Reads a file from its start, with a transaction for each chunk.
class FileReader {
 public:
  FileReader(Database& database, std::string id) : database_(database), id_(std::move(id)) {}

  // Returns the next `count` bytes, or fewer at the end of the file.
  absl::StatusOr<std::string> ReadBytes(size_t count);

 private:
  Database& database_;
  const std::string id_;
  std::string chunk_;
  size_t chunk_offset_ = 0;
  int64_t next_position_ = 0;
};

}  // namespace minrisk::server
