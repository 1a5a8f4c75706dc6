// Model serialization: checksummed bytes for storage, and JSON for import and export.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "minrisk/v1/model.pb.h"
#include "minrisk/v1/registry.pb.h"
#include "server/store/model_records.h"

namespace minrisk::server {

// NotFoundError if the model has no such version.
absl::Status CheckVersionExists(const ModelRecords& records, int64_t number);
absl::StatusOr<v1::Version> DescribeVersion(const ModelRecords& records, int64_t number);

struct StoredVersion {
  v1::Version record;
  v1::Model model;
};

// Runs its own transaction. NotFoundError if the version does not exist; DataLoss on a checksum
// mismatch.
absl::StatusOr<StoredVersion> ReadVersion(Database& database, const std::string& model,
                                          int64_t number);

// The JSON is indented, unless `model` exceeds 16 MiB.
absl::StatusOr<std::string> FormatModelJson(const v1::Model& model);

// InvalidArgument for a syntax error or an unknown field, unless the model has a newer format.
absl::StatusOr<v1::Model> ParseModelJson(const std::string& json);

}  // namespace minrisk::server
