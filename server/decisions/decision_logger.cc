#include "server/decisions/decision_logger.h"

#include <algorithm>
#include <concepts>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/wire/frames.h"
#include "server/base/crypto.h"
#include "server/base/errors.h"
#include "server/base/limits.h"
#include "server/base/names.h"
#include "server/base/protos.h"
#include "server/decisions/batch_rows.h"
#include "server/registry/policy_registry.h"

namespace minrisk::server {
namespace {

using StoredRows = std::vector<StoredDecision>;

constexpr size_t kMaxRequestIdLength = 128;

template <typename Request>
absl::Status CheckLoggable(const Caller& caller, const Request& request) {
  if (request.has_losses() || !request.priors().empty()) {
    RETURN_IF_ERROR(caller.RequireRole(v1::ROLE_TRAIN,
                                       "giving a logged model losses or priors in the request"));
  }
  if (request.policy() == kZeroOne) {
    RETURN_IF_ERROR(caller.RequireRole(v1::ROLE_TRAIN, "using zero_one with a logged model"));
  }
  const auto is_allowed = [](char character) {
    return absl::ascii_isgraph(character) && character != DecisionKey::kSeparator;
  };
  const std::string& id = request.request_id();
  if (id.size() <= kMaxRequestIdLength && std::ranges::all_of(id, is_allowed)) {
    return absl::OkStatus();
  }
  return InvalidArgumentError("request_id is ", QuoteText(id), ". Specify up to ",
                              kMaxRequestIdLength,
                              " ASCII characters other than spaces and '#', such as a UUID.");
}

// The time comes first, so that a group's ids share a page of the index; 80 random bits follow.
std::string GenerateRequestId(absl::Time now) {
  return absl::StrCat(absl::Hex(absl::ToUnixMillis(now), absl::kZeroPad12),
                      GenerateRandomId().substr(12));
}

// The requests of a call's rows, and their responses if `response` is not null.
absl::StatusOr<StoredRows> SerializeCallRows(const v1::DecideRequest& request,
                                             const v1::DecideResponse* response) {
  StoredRows rows(1);
  rows[0].request = request.SerializeAsString();
  if (response != nullptr) rows[0].response = response->SerializeAsString();
  return rows;
}

absl::StatusOr<StoredRows> SerializeCallRows(const v1::DecideBatchRequest& request,
                                             const v1::DecideBatchResponse* response) {
  ASSIGN_OR_RETURN(const size_t count, CountRows(request.rows()));
  if (std::cmp_greater(count, kMaxLoggedCallRows)) {
    return ResourceExhaustedError("the batch has ", count, " rows, but a logged model takes ",
                                  kMaxLoggedCallRows, " at once. Send it in chunks.");
  }
  StoredRows rows(count + 1);
  const BatchEncoder encoder(request, response);
  rows[0].response = encoder.EncodeHeader();
  int64_t bytes = std::ssize(rows[0].response);
  for (int i = 0; StoredDecision& row : std::span(rows).subspan(1)) {
    encoder.EncodeRow(i++, row);
    bytes += std::ssize(row.request) + std::ssize(row.response);
    if (bytes > kMaxLoggedCallBytes) {
      return ResourceExhaustedError("the batch would take more than ",
                                    kMaxLoggedCallBytes / kMebibyte,
                                    " MiB of the decision log. Send it in chunks.");
    }
  }
  return rows;
}

// Returns the error `decide_status`, unless the log may hold a response for the request id.
template <typename Request, typename Response>
absl::StatusOr<LogEntry> MakeLogEntry(const CallContext& call, const Request& request,
                                      const absl::Status& decide_status, const Response& response) {
  RETURN_IF_ERROR(CheckLoggable(call.caller, request));
  if (request.request_id().empty()) RETURN_IF_ERROR(decide_status);
  absl::StatusOr<StoredRows> rows =
      SerializeCallRows(request, decide_status.ok() ? &response : nullptr);
  if (!rows.ok()) return decide_status.ok() ? rows.status() : decide_status;
  LogEntry entry;
  entry.model = std::string(VersionReference::ParseReference(request.model()).name);
  entry.rows = *std::move(rows);
  entry.has_response = decide_status.ok();
  entry.check_caller = &call.check_cancellation;
  const absl::Time now = absl::Now();
  const std::string id =
      request.request_id().empty() ? GenerateRequestId(now) : request.request_id();
  for (int64_t position = 0; StoredDecision& row : entry.rows) {
    row.key = {.request_id = id, .position = position++};
    row.time = now;
    row.version = response.model_version();
    row.caller = call.caller.name;
  }
  return entry;
}

// Each argument is the records of one call, none of which is erased.
bool AreEqualRequests(std::span<const StoredDecision> call, std::span<const StoredDecision> other) {
  const bool is_batch = call.front().is_marker();
  if (is_batch != other.front().is_marker()) return false;
  if (is_batch) {
    return BatchDecoder(call.front())
        .HasEqualRequests(call.subspan(1), BatchDecoder(other.front()), other.subspan(1));
  }
  // The bytes of equal requests can differ in the order of map entries.
  const auto canonicalize = [](const StoredDecision& decision) {
    return SerializeDeterministically(ParseRecord<v1::DecideRequest>(decision.request));
  };
  return call.front().request == other.front().request ||
         canonicalize(call.front()) == canonicalize(other.front());
}

absl::Status CheckDuplicateRequest(const StoredRows& rows, const StoredRows& existing_rows) {
  const std::string id = QuoteText(rows.front().key.request_id);
  if (std::ranges::any_of(existing_rows, &StoredDecision::is_erased)) {
    return FailedPreconditionError("a decision with request_id ", id,
                                   " was erased. For a new decision, specify another id.");
  }
  if (AreEqualRequests(rows, existing_rows)) return absl::OkStatus();
  return absl::AlreadyExistsError(absl::StrCat(
      "request_id ", id, " was used for a different request. Use a unique id for each request."));
}

void RestoreResponse(const StoredRows& existing_rows, v1::DecideResponse& response) {
  response = ParseRecord<v1::DecideResponse>(existing_rows.front().response);
}

void RestoreResponse(const StoredRows& existing_rows, v1::DecideBatchResponse& response) {
  response =
      BatchDecoder(existing_rows.front()).DecodeBatchResponse(std::span(existing_rows).subspan(1));
}

void AddDecisionIds(const StoredRows& rows, v1::DecideResponse& response) {
  response.set_decision_id(rows.front().key.FormatId());
}

void AddDecisionIds(const StoredRows& rows, v1::DecideBatchResponse& response) {
  for (const StoredDecision& row : std::span(rows).subspan(1)) {
    response.add_decision_ids(row.key.FormatId());
  }
}

// Updates `response` according to the commit result of `entry`.
template <typename Request, typename Response>
absl::Status FinalizeResponse(const LogEntry& entry, const Request& request,
                              const absl::Status& decide_status, Response& response) {
  const LogEntry::CommitResult& result = entry.result;
  if (!result.status.ok()) {
    return PrependLocation("no decision is given, since it cannot be logged", result.status);
  }
  if (!result.written) {
    if (result.existing_rows.empty()) {
      RETURN_IF_ERROR(decide_status);
      return absl::UnavailableError("the version that decided has just been deleted. Try again.");
    }
    RETURN_IF_ERROR(CheckDuplicateRequest(entry.rows, result.existing_rows));
    RestoreResponse(result.existing_rows, response);
  }
  if (!request.with_reasons()) response.clear_reasons();
  AddDecisionIds(entry.rows, response);
  return absl::OkStatus();
}

// Whether `status` is a log failure, as opposed to a cancellation or an expired deadline.
bool IsLogFailure(const absl::Status& status) {
  return !status.ok() && !absl::IsCancelled(status) && !absl::IsDeadlineExceeded(status);
}

}  // namespace

bool DecisionLogger::IsLogged(absl::string_view reference) const {
  return settings_.IsLogged(VersionReference::ParseReference(reference).name);
}

template <typename Request, typename Response>
void DecisionLogger::LogDecision(const CallContext& call, const Request& request,
                                 const absl::Status& decide_status, Response& response,
                                 CompletionCallback on_done) {
  constexpr bool kIsBatch = std::same_as<Request, v1::DecideBatchRequest>;
  auto entry =
      CatchExceptions([&] { return MakeLogEntry(call, request, decide_status, response); });
  if (!entry.ok()) {
    on_done(entry.status(), false);
    return;
  }
  entry->on_done = [this, &request, decide_status, &response,
                    on_done = std::move(on_done)](const LogEntry& completed) {
    const bool is_new = completed.result.status.ok() && completed.result.written;
    if (is_new)
      metrics_.logged_decisions().IncrementCounter({completed.model},
                                                   completed.rows.size() - (kIsBatch ? 1 : 0));
    // Adding 0 creates the series, so that the first failure shows as an increase.
    metrics_.log_failures().IncrementCounter({completed.model},
                                             IsLogFailure(completed.result.status) ? 1 : 0);
    const absl::Status status = CatchExceptions(
        [&] { return FinalizeResponse(completed, request, decide_status, response); });
    on_done(status, is_new && status.ok());
  };
  (kIsBatch ? batch_committer_ : single_committer_).SubmitEntry(*std::move(entry));
}

template void DecisionLogger::LogDecision(const CallContext&, const v1::DecideRequest&,
                                          const absl::Status&, v1::DecideResponse&,
                                          CompletionCallback);
template void DecisionLogger::LogDecision(const CallContext&, const v1::DecideBatchRequest&,
                                          const absl::Status&, v1::DecideBatchResponse&,
                                          CompletionCallback);

}  // namespace minrisk::server
