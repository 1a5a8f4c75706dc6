#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "core/base/progress.h"
#include "core/frame/frame.h"
#include "minrisk/v1/training.pb.h"
#include "server/base/streams.h"
#include "server/store/database.h"
#include "server/store/files.h"

namespace minrisk::server {

// Appends `data_chunk` to a data set, which is a file of length-prefixed ScoreTables.
absl::Status WriteTableChunk(FileWriter& file, const v1::Table& data_chunk);

// Extends a data set's expiry time. NotFoundError if it does not exist.
absl::Status TouchDataSet(Transaction& transaction, const std::string& id);

// Concatenates a data set's chunks. Stops between chunks if `progress` returns an error.
// ResourceExhausted as soon as the estimate for a job with `copy_count` copies exceeds
// `free_bytes`.
absl::StatusOr<Frame> ReadDataSet(Database& database, const std::string& id, int64_t free_bytes,
                                  int copy_count, const Progress& progress);

// Uploads, and a thread that erases them an hour after their last use. It also erases failed
// jobs after a day, since their errors quote cells, and request ids. Thread-safe.
class DataSetManager {
 public:
  explicit DataSetManager(Database& database);

  // The RPCs of v1::TrainingService.
  absl::StatusOr<v1::UploadDataSetResponse> UploadDataSet(Source<v1::UploadDataSetRequest> receive);
  absl::StatusOr<v1::DeleteDataSetResponse> DeleteDataSet(const v1::DeleteDataSetRequest& request);

 private:
  // Erasing gigabytes takes seconds, which should not delay the caller's error.
  void EraseInBackground(FileWriter& file);

  Database& database_;
  std::atomic<bool> erasure_requested_ = false;
  std::jthread expiry_thread_;
  std::jthread erasure_thread_;
};

}  // namespace minrisk::server
