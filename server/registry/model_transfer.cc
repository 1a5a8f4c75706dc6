#include "server/registry/model_transfer.h"

#include <algorithm>
#include <string>

#include "server/base/limits.h"
#include "server/base/names.h"
#include "server/registry/model_serialization.h"
#include "server/store/audit_records.h"

namespace minrisk::server {
namespace {

constexpr int64_t kImportBytesPerByte = 3;

// Estimates the peak memory of importing `json`: the text, plus the parsed, loaded and serialized
// copies of each value and message.
int64_t EstimateImportBytes(absl::string_view json) {
  return kImportBytesPerByte * std::ssize(json) + 48 * std::ranges::count(json, ',') +
         256 * std::ranges::count(json, '{');
}

// The memory per stored byte of an export, which reads, parses, serializes and prints the model.
constexpr int64_t kExportBytesPerByte = 8;

}  // namespace

absl::Status ModelTransfer::ExportModel(const Caller& caller, const v1::ExportModelRequest& request,
                                        Sink<v1::ExportModelResponse> send) {
  v1::GetVersionRequest version_request;
  version_request.set_model(request.model());
  ASSIGN_OR_RETURN(const v1::GetVersionResponse found, models_.GetVersion(version_request));
  const v1::Version& version = found.version();
  if (version.contains_rows()) {
    RETURN_IF_ERROR(caller.RequireRole(v1::ROLE_ADMIN, "exporting a model that contains its rows"));
    RETURN_IF_ERROR(RecordAuditEvent(database_, caller.name, "ExportModel",
                                     absl::StrCat(version.model(), "@", version.number())));
  }
  ASSIGN_OR_RETURN(const auto reservation,
                   memory_.ReserveBytes(kExportBytesPerByte * version.size_bytes()));
  ASSIGN_OR_RETURN(const StoredVersion stored,
                   ReadVersion(database_, version.model(), version.number()));
  ASSIGN_OR_RETURN(const std::string json, FormatModelJson(stored.model));
  v1::ExportModelResponse chunk;
  for (size_t start = 0; start < json.size(); start += kMebibyte) {
    chunk.set_json(json.substr(start, kMebibyte));
    RETURN_IF_ERROR(send(chunk));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::ImportModelResponse> ModelTransfer::ImportModel(
    const Caller& caller, Source<v1::ImportModelRequest> receive) {
  v1::ImportModelRequest chunk;
  ASSIGN_OR_RETURN(bool has_chunk, receive(chunk));
  RETURN_IF_ERROR(CheckName("model", chunk.model()));
  v1::ImportModelRequest header;
  header.set_model(chunk.model());
  header.set_request_id(chunk.request_id());
  ASSIGN_OR_RETURN(MemoryBudget::Reservation reservation, memory_.ReserveBytes(0));
  std::string json;
  for (int64_t required_bytes = 0; has_chunk;) {
    if (std::max<int64_t>(chunk.total_bytes(), std::ssize(json) + std::ssize(chunk.json())) >
        kMaxImportBytes) {
      return ResourceExhaustedError("the import is larger than the limit of ",
                                    kMaxImportBytes / kMebibyte,
                                    " MiB. Remove the JSON's white space, or use a smaller model.");
    }
    // Released immediately, or a client could exhaust the budget by declaring bytes it never sends.
    if (json.empty())
      RETURN_IF_ERROR(
          memory_.ReserveBytes(kImportBytesPerByte * std::max<int64_t>(chunk.total_bytes(), 0))
              .status());
    RETURN_IF_ERROR(reservation.GrowToBytes(required_bytes += EstimateImportBytes(chunk.json())));
    json += chunk.json();
    ASSIGN_OR_RETURN(has_chunk, receive(chunk));
  }
  ASSIGN_OR_RETURN(const v1::Model model, ParseModelJson(json));
  const ModelRegistry::AddVersionRequest version{.model = header.model(),
                                                 .creator = caller.name,
                                                 .method_name = "ImportModel",
                                                 .request_id = RequestId(header, json)};
  std::string().swap(json);
  const auto no_op_hook = [](auto&&...) { return absl::OkStatus(); };
  v1::ImportModelResponse response;
  ASSIGN_OR_RETURN(*response.mutable_version(), models_.AddVersion(version, model, no_op_hook));
  return response;
}

}  // namespace minrisk::server
