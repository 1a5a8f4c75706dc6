#include "server/inference/inference_handler.h"

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/status_macros.h"
#include "core/wire/inference.h"
#include "server/base/errors.h"
#include "server/base/limits.h"
#include "server/base/low_priority.h"
#include "server/base/names.h"
#include "server/inference/response_size.h"
#include "server/registry/resolved_policy.h"
#include "server/store/audit_records.h"

namespace minrisk::server {
namespace {

template <typename Request>
concept SamplingRequest = std::same_as<Request, v1::SampleRequest>;

template <typename Request>
concept MultiRowRequest = SamplingRequest<Request> || requires(Request request) { request.rows(); };

template <typename Request>
concept DecisionRequest = requires(Request request) { request.losses(); };

template <typename Request>
concept ExplanationRequest = requires(Request request) { request.contrast(); };

template <typename Request>
concept DensityRequest = std::same_as<Request, v1::GetDensityRequest> ||
                         std::same_as<Request, v1::GetDensityBatchRequest>;

// Uses the longest column, since the table is not yet validated.
template <typename Request>
int64_t CountRequestRows(const Request& request) {
  int row_count = 1;
  if constexpr (MultiRowRequest<Request> && !SamplingRequest<Request>) {
    for (const v1::Column& column : request.rows().columns()) {
      row_count = std::max({row_count, column.numbers().values_size(), column.texts().codes_size(),
                            column.texts().dictionary_size()});
    }
  }
  return row_count;
}

template <typename Request>
bool IsValidateOnly(const Request& request) {
  if constexpr (DecisionRequest<Request> && MultiRowRequest<Request>)
    return request.validate_only();
  return false;
}

// Whether the response requires scoring each row many times.
template <typename Request>
bool ScoresManyRows(const Request& request, bool logged) {
  if constexpr (DecisionRequest<Request>)
    return logged || request.with_reasons() || !request.unfetched().empty();
  return ExplanationRequest<Request>;
}

// Whether a transport thread may serve `request`, which must take about a millisecond at most.
// Scoring a row scans the model once, which is slowest if the model contains its training rows.
template <typename Request>
bool CanServeInline(const Request& request, bool logged, const LoadedModel& loaded) {
  constexpr int64_t kMaxInlineBytes = 256 << 10;
  constexpr int64_t kMaxInlineRows = 1024;
  constexpr int64_t kMaxScannedBytes = 32 * kMebibyte;
  if (SamplingRequest<Request>) return false;
  const int64_t row_count = CountRequestRows(request);
  const int64_t model_bytes = loaded.record.size_bytes();
  if (loaded.model->contains_rows()) {
    return row_count == 1 && !ScoresManyRows(request, logged) && model_bytes <= kMaxInlineBytes;
  }
  return row_count == 1 ||
         (row_count <= kMaxInlineRows && row_count * model_bytes <= kMaxScannedBytes &&
          !ScoresManyRows(request, logged) &&
          std::cmp_less_equal(request.ByteSizeLong(), kMaxInlineBytes));
}

// Dispatches any request except a decision to the core. `progress` is passed only for a batch.
template <typename Request, typename Response, typename... MaybeProgress>
absl::Status QueryModel(const Model& model, const Request& request, Response& response,
                        const MaybeProgress&... progress) {
  if constexpr (SamplingRequest<Request>) {
    return DrawSample(model, request, response, progress...);
  } else if constexpr (DensityRequest<Request>) {
    return GetDensity(model, request, response, progress...);
  } else if constexpr (ExplanationRequest<Request>) {
    return Explain(model, request, response, progress...);
  } else {
    return Predict(model, request, response, progress...);
  }
}

// Flags are a list for one row and a bit mask per row for a batch. The same test applies to both.
template <typename Response>
void CountFlags(absl::string_view model, const Response& response, Metrics& metrics) {
  const unsigned all_flags =
      std::reduce(response.flags().begin(), response.flags().end(), 0U, std::bit_or());
  for (unsigned flag = 1; flag <= all_flags; flag <<= 1U) {
    const auto row_count = std::count_if(response.flags().begin(), response.flags().end(),
                                         [&](unsigned flags) { return (flags & flag) != 0; });
    if (row_count > 0)
      metrics.flagged_rows().IncrementCounter({model, v1::Flag_Name(flag)}, row_count);
  }
}

// Names from a request's inline losses are unbounded, so they never become labels.
void CountAction(absl::string_view model, absl::string_view policy, absl::string_view action,
                 uint64_t row_count, Metrics& metrics) {
  constexpr absl::string_view kInline = "(inline)";
  const bool stored = !policy.empty();
  metrics.actions().IncrementCounter({model, stored ? policy : kInline, stored ? action : kInline},
                                     row_count);
}

void CountActions(absl::string_view model, absl::string_view policy, const v1::Texts& actions,
                  Metrics& metrics) {
  std::vector<uint64_t> row_count(actions.dictionary_size());
  for (const int32_t code : actions.codes()) ++row_count[code];
  for (int code = 0; code < actions.dictionary_size(); ++code) {
    CountAction(model, policy, actions.dictionary(code), row_count[code], metrics);
  }
}

template <typename Request, typename Response>
void RecordResponseMetrics(const Request& request, const Response& response, Metrics& metrics) {
  if constexpr (DecisionRequest<Request>) {
    if (request.unmonitored() || IsValidateOnly(request)) return;
  }
  // An explained row was counted when it was scored.
  if constexpr (!ExplanationRequest<Request> && !SamplingRequest<Request>) {
    const absl::string_view model = VersionReference::ParseReference(request.model()).name;
    CountFlags(model, response, metrics);
    if constexpr (DecisionRequest<Request>) {
      const absl::string_view policy = VersionReference::ParseReference(request.policy()).name;
      if constexpr (MultiRowRequest<Request>) {
        CountActions(model, policy, response.actions(), metrics);
      } else {
        CountAction(model, policy, response.action(), 1, metrics);
      }
    }
  }
}

}  // namespace

template <typename Request>
bool InferenceHandler::IsLogged(const Request& request) const {
  return DecisionRequest<Request> && !IsValidateOnly(request) &&
         decision_logger_.IsLogged(request.model());
}

template <typename Request, typename Response>
absl::Status InferenceHandler::DecideRows(const CallContext& call, const ResolvedVersion& version,
                                          const LoadedModel& loaded, const Request& request,
                                          LogState& log, Response& response,
                                          const Progress& progress) const {
  ASSIGN_OR_RETURN(const ResolvedPolicy resolved_policy, ResolvePolicy(request, loaded, policies_));
  response.set_policy_revision(resolved_policy.revision);
  if constexpr (MultiRowRequest<Request>) {
    if (!request.validate_only()) {
      RETURN_IF_ERROR(
          ReserveResponseMemory(call.reservation, loaded, resolved_policy, request, log.is_logged));
    }
  }
  const bool is_monitored = !request.unmonitored() && !IsValidateOnly(request);
  DriftCounter* const counter =
      is_monitored ? drift_counts_.GetCounter(version, loaded.model, call.caller.name) : nullptr;
  std::optional<DriftSample> sample;
  if (counter != nullptr) sample.emplace(*counter);
  RETURN_IF_ERROR(ServeDecisions(*loaded.model, *resolved_policy.policy, request, response,
                                 {.progress = progress,
                                  .force_reasons = log.is_logged,
                                  .drift_sample = sample ? &*sample : nullptr}));
  if (!is_monitored) return absl::OkStatus();
  policies_.RecordUse(version, request.policy(), resolved_policy.revision, request.unfetched());
  const auto monitor = [this, &request, &response](
                           int64_t number, const ResolvedPolicy& used_policy,
                           const std::optional<DriftSample>& pending_sample) {
    if (pending_sample) pending_sample->CommitCounts();
    challenger_.EnqueueDecision(VersionReference::ParseReference(request.model()).name, number,
                                used_policy, request, response);
  };
  if (log.is_logged) {
    // The model keeps the drift counter alive.
    log.on_commit = [monitor, number = version.number, resolved_policy, sample = std::move(sample),
                     model = loaded.model] { monitor(number, resolved_policy, sample); };
  } else {
    monitor(version.number, resolved_policy, sample);
  }
  return absl::OkStatus();
}

template <typename Request, typename Response>
absl::Status InferenceHandler::ServeWithVersion(const CallContext& call,
                                                const ResolvedVersion& version,
                                                const LoadedModel& loaded, const Request& request,
                                                LogState& log, Response& response,
                                                const Progress& progress) const {
  if constexpr (DecisionRequest<Request>) {
    RETURN_IF_ERROR(DecideRows(call, version, loaded, request, log, response, progress));
  } else if constexpr (MultiRowRequest<Request>) {
    RETURN_IF_ERROR(ReserveResponseMemory(call.reservation, loaded, request));
    RETURN_IF_ERROR(QueryModel(*loaded.model, request, response, progress));
  } else {
    RETURN_IF_ERROR(QueryModel(*loaded.model, request, response));
  }
  response.set_model_version(version.number);
  return absl::OkStatus();
}

template <typename Request, typename Response>
absl::Status InferenceHandler::ServeBlocking(const CallContext& call, const Request& request,
                                             LogState& log, Response& response) const {
  RETURN_IF_ERROR(call.check_cancellation());
  ASSIGN_OR_RETURN(const FoundVersion version, models_.FindVersion(request.model()));
  if (SamplingRequest<Request> && version.loaded->model->contains_rows()) {
    RETURN_IF_ERROR(
        call.caller.RequireRole(v1::ROLE_ADMIN, "sampling a model that contains its rows"));
    RETURN_IF_ERROR(RecordAuditEvent(database_, call.caller.name, "Sample",
                                     absl::StrCat(version.model, "@", version.number)));
  }
  const Progress::ProgressListener listener = [&](double, absl::string_view) {
    return call.check_cancellation();
  };
  return ServeWithVersion(call, version, *version.loaded, request, log, response,
                          Progress(listener));
}

template <typename Request, typename Response>
std::optional<absl::Status> InferenceHandler::TryServeInline(const CallContext& call,
                                                             const Request& request, LogState& log,
                                                             Response& response) const {
  const std::shared_ptr<const ServedModels> served = models_.snapshot();
  const absl::StatusOr<ResolvedVersion> version = served->ResolveReference(request.model());
  if (!version.ok() || version->in_memory == nullptr) return std::nullopt;
  if constexpr (DecisionRequest<Request>) {
    if (PolicyNeedsStorage(request, policies_)) return std::nullopt;
  }
  const auto& loaded = version->in_memory->loaded;
  if (!loaded.ok()) return loaded.status();
  if (!CanServeInline(request, log.is_logged, **loaded)) return std::nullopt;
  return ServeWithVersion(call, *version, **loaded, request, log, response, {});
}

template <typename Request, typename Response>
void InferenceHandler::FinishCall(const CallContext& call, const Request& request, LogState& log,
                                  const absl::Status& serve_status, Response& response,
                                  DoneCallback done) const {
  auto finish = [this, &request, &response, done = std::move(done),
                 on_commit = std::move(log.on_commit)](const absl::Status& status, bool is_new) {
    if (is_new && on_commit) on_commit();
    if (is_new) RecordResponseMetrics(request, response, metrics_);
    done(status);
  };
  if constexpr (DecisionRequest<Request>) {
    if (log.is_logged) {
      decision_logger_.LogDecision(call, request, serve_status, response, std::move(finish));
      return;
    }
  }
  finish(serve_status, serve_status.ok());
}

template <typename Request, typename Response>
void InferenceHandler::HandleRequest(const CallContext& call, const Request& request,
                                     Response& response, DoneCallback done) const {
  LowerBackgroundPriority();
  LogState log{.is_logged = IsLogged(request)};
  if (const auto status =
          CatchExceptions([&] { return TryServeInline(call, request, log, response); })) {
    FinishCall(call, request, log, *status, response, std::move(done));
    return;
  }
  const absl::Status queued = queue_.SubmitTask([this, &call, &request, &response, done] {
    LogState queued_log{.is_logged = IsLogged(request)};
    const auto compute_response = [&] {
      return ServeBlocking(call, request, queued_log, response);
    };
    absl::Status status = CatchExceptions(compute_response);
    // Logging was enabled during the computation, so the response lacks its reasons.
    if (!queued_log.is_logged && IsLogged(request)) {
      queued_log.is_logged = true;
      response.Clear();
      status = CatchExceptions(compute_response);
    }
    FinishCall(call, request, queued_log, status, response, done);
  });
  if (!queued.ok()) done(queued);
}

#define MINRISK_INSTANTIATE(Name)                                                             \
  template void InferenceHandler::HandleRequest(const CallContext&, const v1::Name##Request&, \
                                                v1::Name##Response&, DoneCallback) const
MINRISK_INSTANTIATE(Predict);
MINRISK_INSTANTIATE(PredictBatch);
MINRISK_INSTANTIATE(Decide);
MINRISK_INSTANTIATE(DecideBatch);
MINRISK_INSTANTIATE(Explain);
MINRISK_INSTANTIATE(ExplainBatch);
MINRISK_INSTANTIATE(GetDensity);
MINRISK_INSTANTIATE(GetDensityBatch);
MINRISK_INSTANTIATE(Sample);

}  // namespace minrisk::server
