#include "server/store/files.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <vector>

#include "server/base/crypto.h"
#include "server/base/errors.h"
#include "server/base/limits.h"
#include "server/base/periodic.h"

namespace minrisk::server {
namespace {

constexpr size_t kChunkBytes = kMebibyte;
constexpr int64_t kChunksPerDeletion = 2;
constexpr int64_t kNeverExpires = std::numeric_limits<int64_t>::max();
constexpr absl::Duration kFileLeaseDuration = absl::Minutes(1);
constexpr std::chrono::seconds kFileLeaseRenewalInterval(10);

int64_t ComputeFileLeaseEnd(Transaction& transaction) {
  return absl::ToUnixSeconds(transaction.GetCurrentTime() + kFileLeaseDuration);
}

int64_t ComputeFileExpiry(Transaction& transaction) {
  return absl::ToUnixSeconds(transaction.GetCurrentTime() + absl::Hours(1));
}

// Returns false if no file has expired.
bool EraseExpiredChunks(Transaction& transaction) {
  const int64_t now = absl::ToUnixSeconds(transaction.GetCurrentTime());
  transaction.ExecuteStatement(
      "UPDATE files SET expires = 0 WHERE id IN (SELECT file FROM partial_files WHERE lease_end < "
      "$1)",
      {now});
  const std::vector<ResultRow> expired = transaction.ExecuteStatement(
      "SELECT id FROM files WHERE expires < $1 AND id NOT IN (SELECT data_set FROM tasks) LIMIT 1",
      {now});
  if (expired.empty()) return false;
  const std::string& id = expired.front().text(0);
  FileRecords(transaction, id).MarkExpired();  // Prevents use of a partially erased file.
  const int64_t erased_count = transaction.ExecuteUpdate(
      "DELETE FROM chunks WHERE file = $1 AND position IN"
      " (SELECT position FROM chunks WHERE file = $1 LIMIT $2)",
      {id, kChunksPerDeletion});
  if (erased_count < kChunksPerDeletion) {
    transaction.ExecuteStatement("DELETE FROM files WHERE id = $1", {id});
  }
  return true;
}

}  // namespace

bool FileRecords::ExtendExpiry() {
  return transaction_.ExecuteUpdate(
             "UPDATE files SET expires = $2 WHERE id = $1 AND expires NOT IN (0, $3)",
             {id_, ComputeFileExpiry(transaction_), kNeverExpires}) > 0;
}

void FileRecords::DisableExpiry() {
  transaction_.ExecuteStatement("UPDATE files SET expires = $2 WHERE id = $1",
                                {id_, kNeverExpires});
}

void FileRecords::MarkExpired() {
  transaction_.ExecuteStatement("UPDATE files SET expires = 0 WHERE id = $1", {id_});
}

std::optional<std::string> FileRecords::FindChunk(int64_t position) const {
  const std::vector<ResultRow> rows = transaction_.ExecuteStatement(
      "SELECT bytes FROM chunks WHERE file = $1 AND position = $2", {id_, position});
  return rows.empty() ? std::nullopt : std::optional(rows.front().text(0));
}

std::string FileRecords::ReadContents() const {
  std::string bytes;
  for (int64_t position = 0; const auto chunk = FindChunk(position); ++position) bytes += *chunk;
  return bytes;
}

void EraseExpiredFiles(Database& database) {
  while (CatchExceptions([&] {
           return database.RunWriteTransaction(EraseExpiredChunks);
         }).value_or(false)) {
  }
}

void EndFileLeases(Transaction& transaction) {
  transaction.ExecuteStatement("UPDATE partial_files SET lease_end = 0", {});
}

FileWriter::FileWriter(Database& database) : database_(database), id_(GenerateRandomId()) {}

FileWriter::~FileWriter() {
  if (position_ == 0 || released_) return;
  // Checks the stored expiry, since a commit that returned an error may have succeeded.
  const auto discard = [&](Transaction& transaction) {
    if (FileRecords file(transaction, id_); file.ExtendExpiry()) file.MarkExpired();
  };
  if (CatchExceptions([&] { return database_.RunWriteTransaction(discard); }).ok())
    EraseExpiredFiles(database_);
}

absl::Status FileWriter::WriteBytes(absl::string_view bytes) {
  while (!bytes.empty()) {
    if (chunk_.size() == kChunkBytes) RETURN_IF_ERROR(CommitChunk());
    const absl::string_view slice = bytes.substr(0, kChunkBytes - chunk_.size());
    chunk_.append(slice.data(), slice.size());
    bytes.remove_prefix(slice.size());
  }
  return absl::OkStatus();
}

absl::Status FileWriter::CommitChunk() {
  RETURN_IF_ERROR(database_.RunWriteTransaction([&](Transaction& transaction) {
    absl::Status status = InsertChunk(transaction);
    if (position_ == 0) {
      transaction.ExecuteStatement("INSERT INTO partial_files VALUES ($1, $2)",
                                   {id_, ComputeFileLeaseEnd(transaction)});
    }
    return status;
  }));
  chunk_.clear();
  if (position_++ > 0) return absl::OkStatus();
  lease_renewer_ = StartPeriodicThread(kFileLeaseRenewalInterval, [this] {
    const auto renew = [&](Transaction& transaction) {
      transaction.ExecuteStatement("UPDATE partial_files SET lease_end = $2 WHERE file = $1",
                                   {id_, ComputeFileLeaseEnd(transaction)});
    };
    CatchExceptions([&] { return database_.RunWriteTransaction(renew); }).IgnoreError();
  });
  return absl::OkStatus();
}

absl::Status FileWriter::FinishFile(Transaction& transaction) const {
  if (position_ > 0)
    transaction.ExecuteStatement("DELETE FROM partial_files WHERE file = $1", {id_});
  return InsertChunk(transaction);
}

absl::Status FileWriter::InsertChunk(Transaction& transaction) const {
  if (position_ == 0) {
    transaction.ExecuteStatement("INSERT INTO files VALUES ($1, $2)",
                                 {id_, ComputeFileExpiry(transaction)});
  } else if (!FileRecords(transaction, id_).ExtendExpiry()) {
    return absl::AbortedError(
        "the upload expired: it was idle for an hour, or the registry was unreachable for a "
        "minute. Send it again.");
  }
  transaction.ExecuteStatement("INSERT INTO chunks VALUES ($1, $2, $3)",
                               {id_, position_, Blob{chunk_}});
  return absl::OkStatus();
}

absl::StatusOr<std::string> FileReader::ReadBytes(size_t count) {
  std::string bytes;
  while (bytes.size() < count) {
    if (chunk_offset_ == chunk_.size()) {
      ASSIGN_OR_RETURN(chunk_, database_.RunReadTransaction([&](Transaction& transaction) {
        return FileRecords(transaction, id_).FindChunk(next_position_).value_or("");
      }));
      ++next_position_;
      chunk_offset_ = 0;
      if (chunk_.empty()) break;
    }
    const size_t slice = std::min(count - bytes.size(), chunk_.size() - chunk_offset_);
    bytes.append(chunk_, chunk_offset_, slice);
    chunk_offset_ += slice;
  }
  return bytes;
}

}  // namespace minrisk::server
