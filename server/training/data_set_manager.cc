#include "server/training/data_set_manager.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/base/errors.h"
#include "core/frame/frame_builder.h"
#include "core/training/memory_estimate.h"
#include "core/wire/frames.h"
#include "server/base/errors.h"
#include "server/base/limits.h"
#include "server/base/periodic.h"
#include "server/store/job_records.h"
#include "server/store/request_records.h"

namespace minrisk::server {
namespace {

constexpr absl::Duration kFailedJobLifetime = absl::Hours(24);
constexpr size_t kLengthDigits = 10;

void DeleteExpiredData(Database& database) {
  const auto expire = [](Transaction& transaction) {
    JobRecords(transaction).DeleteFailedBefore(transaction.GetCurrentTime() - kFailedJobLifetime);
    DeleteExpiredRequests(transaction);
  };
  CatchExceptions([&] {
    return database.RunWriteTransaction(expire);
  }).IgnoreError();  // Retried next interval.
  EraseExpiredFiles(database);
}

absl::Status UploadTooLargeError() {
  return ResourceExhaustedError("the upload is larger than the limit of ",
                                kMaxUploadBytes / kMebibyte,
                                " MiB. Send a sample of the rows, or fewer columns.");
}

// Validates and stores an upload's chunks. No transaction is open while waiting for the client.
class UploadReceiver {
 public:
  explicit UploadReceiver(FileWriter& file) : file_(file) {}

  // Returns the row count.
  absl::StatusOr<int64_t> ReceiveUpload(Source<v1::UploadDataSetRequest> receive) {
    v1::UploadDataSetRequest data_chunk;
    ASSIGN_OR_RETURN(bool has_more, receive(data_chunk));
    while (has_more) {
      if (data_chunk.total_bytes() > kMaxUploadBytes) return UploadTooLargeError();
      RETURN_IF_ERROR(AddChunk(data_chunk.rows()));
      ASSIGN_OR_RETURN(has_more, receive(data_chunk));
    }
    if (row_count_ == 0)
      return InvalidArgumentError("the table has no rows. Send at least one of each class.");
    return row_count_;
  }

  bool is_over_limit() const { return byte_count_ > kMaxUploadBytes; }

 private:
  absl::Status AddChunk(const v1::Table& data_chunk) {
    ASSIGN_OR_RETURN(const size_t row_count, CountRows(data_chunk));
    RETURN_IF_ERROR(CheckColumns(data_chunk));
    row_count_ += static_cast<int64_t>(row_count);
    byte_count_ += static_cast<int64_t>(data_chunk.ByteSizeLong());
    if (is_over_limit()) return UploadTooLargeError();
    return WriteTableChunk(file_, data_chunk);
  }

  absl::Status CheckColumns(const v1::Table& data_chunk) {
    std::vector<std::string> names;
    for (const v1::Column& column : data_chunk.columns()) names.push_back(column.name());
    if (names.empty())
      return InvalidArgumentError("the table has no columns. Include all columns in every chunk.");
    std::ranges::sort(names);
    if (columns_.empty()) columns_ = names;
    if (names == columns_) return absl::OkStatus();
    return InvalidArgumentError("the chunk from row ", row_count_ + 1, " on has the columns ",
                                QuoteTexts(names), ", but the first has ", QuoteTexts(columns_),
                                ". Use the same columns in every chunk.");
  }

  FileWriter& file_;
  std::vector<std::string> columns_;
  int64_t row_count_ = 0;
  int64_t byte_count_ = 0;
};

}  // namespace

absl::Status WriteTableChunk(FileWriter& file, const v1::Table& data_chunk) {
  RETURN_IF_ERROR(
      file.WriteBytes(absl::StrFormat("%0*d", kLengthDigits, data_chunk.ByteSizeLong())));
  return file.WriteBytes(data_chunk.SerializeAsString());
}

absl::Status TouchDataSet(Transaction& transaction, const std::string& id) {
  if (FileRecords(transaction, id).ExtendExpiry()) return absl::OkStatus();
  return NotFoundError("there is no data set ", QuoteText(id),
                       ". An upload expires an hour after its last use: upload it again.");
}

absl::StatusOr<Frame> ReadDataSet(Database& database, const std::string& id, int64_t free_bytes,
                                  int copy_count, const Progress& progress) {
  FileReader file(database, id);
  FrameBuilder table;
  for (int64_t required_bytes = 0;;) {
    RETURN_IF_ERROR(progress.ReportFraction(0));
    ASSIGN_OR_RETURN(const std::string digits, file.ReadBytes(kLengthDigits));
    if (digits.empty()) return std::move(table).BuildFrame();
    size_t length = 0;
    const bool has_length = absl::SimpleAtoi(digits, &length);
    ASSIGN_OR_RETURN(const std::string bytes, file.ReadBytes(length));
    v1::Table data_chunk;
    if (!has_length || bytes.size() != length || !data_chunk.ParseFromString(bytes)) {
      return absl::DataLossError("the stored rows are damaged. Send them again.");
    }
    ASSIGN_OR_RETURN(const Frame chunk, MakeFrame(data_chunk));
    required_bytes +=
        EstimateTrainingBytes(chunk, static_cast<int64_t>(table.row_count()), copy_count);
    if (required_bytes > free_bytes) {
      return ResourceExhaustedError(
          "the table needs more than the ", free_bytes / kMebibyte,
          " MiB of memory that the server has free, which hold ", table.row_count(),
          " of its rows. Send a sample or fewer columns, or increase the server's memory.");
    }
    RETURN_IF_ERROR(table.AppendRows(chunk));
  }
}

DataSetManager::DataSetManager(Database& database)
    : database_(database),
      expiry_thread_(
          StartPeriodicThread(std::chrono::minutes(1), [this] { DeleteExpiredData(database_); })),
      erasure_thread_(StartPeriodicThread(std::chrono::milliseconds(500), [this] {
        if (erasure_requested_.exchange(false)) EraseExpiredFiles(database_);
      })) {}

absl::StatusOr<v1::UploadDataSetResponse> DataSetManager::UploadDataSet(
    Source<v1::UploadDataSetRequest> receive) {
  FileWriter file(database_);
  UploadReceiver upload(file);
  const absl::StatusOr<int64_t> row_count = upload.ReceiveUpload(receive);
  if (upload.is_over_limit()) EraseInBackground(file);
  RETURN_IF_ERROR(row_count.status());
  RETURN_IF_ERROR(database_.RunWriteTransaction(
      [&](auto& transaction) { return file.FinishFile(transaction); }));
  file.ReleaseFile();
  v1::UploadDataSetResponse response;
  response.set_data_set(file.id());
  response.set_row_count(*row_count);
  return response;
}

void DataSetManager::EraseInBackground(FileWriter& file) {
  const auto discard = [&](Transaction& transaction) {
    FileRecords(transaction, file.id()).MarkExpired();
  };
  if (!database_.RunWriteTransaction(discard).ok())
    return;  // The destructor of `file` tries again.
  file.ReleaseFile();
  erasure_requested_ = true;
}

absl::StatusOr<v1::DeleteDataSetResponse> DataSetManager::DeleteDataSet(
    const v1::DeleteDataSetRequest& request) {
  RETURN_IF_ERROR(database_.RunWriteTransaction([&](Transaction& transaction) {
    RETURN_IF_ERROR(TouchDataSet(transaction, request.data_set()));
    if (const std::optional<int64_t> job =
            JobRecords(transaction).FindJobUsingDataSet(request.data_set())) {
      return FailedPreconditionError("job ", *job,
                                     " needs the data set. Wait for that job, or cancel it.");
    }
    FileRecords(transaction, request.data_set()).MarkExpired();
    return absl::OkStatus();
  }));
  EraseExpiredFiles(database_);
  return v1::DeleteDataSetResponse();
}

}  // namespace minrisk::server
