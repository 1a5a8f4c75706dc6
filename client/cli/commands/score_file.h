// Scores a file with batch requests, chunk by chunk.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/commands/commands.h"
#include "client/cli/output/table_writer.h"

namespace minrisk::cli {

// Writes the result columns for `row` of a chunk.
using RowWriter = std::function<void(int row, TableWriter& out)>;

// The columns that a command sends, its request callbacks and its result columns.
struct BatchRequestSpec {
  const v1::Model* model = nullptr;
  std::vector<v1::Feature> features;     // Feature columns to send.
  std::set<std::string> numeric_fields;  // Additional numeric columns to send.
  std::vector<std::string> header;       // Names of the result columns.
  // Sends one chunk. If the chunk is too large, this is called again with each half.
  std::function<absl::StatusOr<RowWriter>(v1::Table rows)> send_request;
  // Set if `send_request` logs its rows. All chunks are then validated before any is scored, so a
  // file with an invalid cell logs nothing. Identifiers and --keep columns are then sent too.
  std::function<absl::Status(v1::Table rows)> validate;
};

// Writes each row's identifiers, --keep columns and results to standard output. An error includes
// the number of rows written.
absl::Status ScoreFile(const ScoringArguments& arguments, const BatchRequestSpec& spec);

// Appends `out.rows_written()`, if nonzero, to an error `status`. Returns OK unchanged.
absl::Status AppendWrittenRowCount(const absl::Status& status, const TableWriter& out);

// Returns the text at `row`, or an empty string for a missing value.
absl::string_view GetTextCell(const v1::Texts& texts, int row);

}  // namespace minrisk::cli
