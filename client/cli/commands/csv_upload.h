// Uploads a file as the data set of a job.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cli/input/table_reader.h"
#include "client/cpp/client.h"

namespace minrisk::cli {

// Plans how each column of a file is sent, then runs one job on it.
class CsvUpload {
 public:
  using ColumnKind = ColumnPlan::ColumnKind;

  // The header is located by the `expected` names. Columns start with `default_kind`.
  static absl::StatusOr<CsvUpload> OpenFile(const InputFile& file,
                                            std::span<const std::string> expected,
                                            ColumnKind default_kind);

  bool HasColumn(const std::string& name) const { return csv_->FindColumn(name).ok(); }

  // Returns the name under which the column matching `name` is sent, or `name` if none matches.
  std::string ResolveColumnName(const std::string& name) const;

  // Sets the `kind` of the column matching `name`. Returns the name under which it is sent.
  absl::StatusOr<std::string> AssignColumnKind(const std::string& name, ColumnKind kind);

  // Like AssignColumnKind, but sends the column as `name`, regardless of its name in the header.
  absl::Status RequireColumn(const std::string& name, ColumnKind kind);
  absl::Status RequireColumn(ColumnPlan plan);

  // Like AssignColumnKind, but a column that is already kNumeric or kText keeps its kind.
  absl::StatusOr<std::string> IncludeColumn(const std::string& name, ColumnKind kind);

  // The id and detected units of the uploaded data set.
  struct UploadResult {
    std::string data_set;
    std::map<std::string, std::string> units;  // By column name, for columns that have a unit.
  };

  // Uploads the file, calls `submit_job`, waits for the job and deletes the data set. SIGINT
  // cancels the job. Row errors include the line number in the file.
  absl::StatusOr<v1::Job> RunJob(
      const Client& client,
      absl::FunctionRef<absl::StatusOr<v1::Job>(const UploadResult&)> submit_job) &&;

 private:
  std::unique_ptr<CsvReader> csv_;
  InputFile file_;
  std::vector<ColumnPlan> plans_;  // One per column of the file.
  std::set<size_t> required_indexes_;
};

}  // namespace minrisk::cli
