#include "server/registry/model_serialization.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "core/base/errors.h"
#include "core/models/model.h"
#include "google/protobuf/util/json_util.h"
#include "server/base/crypto.h"
#include "server/base/limits.h"
#include "server/base/names.h"
#include "server/store/files.h"

namespace minrisk::server {

absl::Status CheckVersionExists(const ModelRecords& records, int64_t number) {
  return records.HasVersion(number) ? absl::OkStatus()
                                    : UnknownVersionError(records.model(), number);
}

absl::StatusOr<v1::Version> DescribeVersion(const ModelRecords& records, int64_t number) {
  std::optional<v1::Version> version = records.FindVersion(number);
  if (!version) return UnknownVersionError(records.model(), number);
  return *std::move(version);
}

absl::StatusOr<StoredVersion> ReadVersion(Database& database, const std::string& model,
                                          int64_t number) {
  StoredVersion stored;
  std::string bytes;
  RETURN_IF_ERROR(database.RunReadTransaction([&](Transaction& transaction) {
    const ModelRecords records(transaction, model);
    ASSIGN_OR_RETURN(stored.record, DescribeVersion(records, number));
    bytes = FileRecords(transaction, *records.FindFile(number)).ReadContents();
    return absl::OkStatus();
  }));
  if (ComputeSha256(bytes) == stored.record.checksum() && stored.model.ParseFromString(bytes))
    return stored;
  return absl::DataLossError(
      absl::StrCat(model, "@", number,
                   " is damaged: its bytes do not match their checksum. Promote another version,"
                   " or restore the registry from a backup."));
}

absl::StatusOr<std::string> FormatModelJson(const v1::Model& model) {
  google::protobuf::util::JsonPrintOptions options;
  // Indented JSON can take 20 bytes per stored byte, so a large model would exceed kMaxImportBytes.
  constexpr size_t kMaxIndentedBytes = 16 * kMebibyte;
  options.add_whitespace = model.ByteSizeLong() <= kMaxIndentedBytes;
  options.preserve_proto_field_names = true;
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(model, &json, options);
  if (!status.ok()) return absl::InternalError(status.ToString());
  return json;
}

absl::StatusOr<v1::Model> ParseModelJson(const std::string& json) {
  v1::Model model;
  const auto status = google::protobuf::util::JsonStringToMessage(json, &model);
  if (status.ok()) return model;
  // A newer format has unknown fields. Model::Load rejects its format_version with a clearer error.
  google::protobuf::util::JsonParseOptions lenient;
  lenient.ignore_unknown_fields = true;
  if (google::protobuf::util::JsonStringToMessage(json, &model, lenient).ok() &&
      model.format_version() > kModelFormat) {
    return model;
  }
  // The parser's error quotes its input, which may be long or binary, above a line with a caret.
  constexpr size_t kMaxCauseBytes = 300;
  std::string cause = std::string(status.message()).substr(0, kMaxCauseBytes);
  if (cause.ends_with('^')) cause.resize(cause.find_last_not_of("\n ^") + 1);
  return InvalidArgumentError(
      "the text is not a Model in JSON: ",
      absl::StrReplaceAll(absl::CHexEscape(cause), {{"\\\"", "\""}, {"\\'", "'"}}));
}

}  // namespace minrisk::server
