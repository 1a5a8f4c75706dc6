#include "server/monitoring/shadow_evaluator.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "core/wire/inference.h"
#include "server/base/errors.h"
#include "server/base/low_priority.h"
#include "server/base/names.h"
#include "tbb/task_arena.h"

namespace minrisk::server {
namespace {

// The worker thread polls, so that no decision has to wake it.
constexpr std::chrono::milliseconds kPollInterval(50);
constexpr std::chrono::milliseconds kMinBusyTime(5);
constexpr int kSleepToWorkRatio = 3;
constexpr std::chrono::seconds kMaxSleepTime(1);

// The number of the version that challenges version `number` of a model, or 0.
int64_t FindChallengerVersion(const ServedModels& served, absl::string_view name, int64_t number) {
  const ServedModel* const model = served.FindModel(name);
  if (model == nullptr || model->aliases.size() < 2) return 0;
  const auto resolve_alias = [&](absl::string_view alias) {
    const auto found = model->aliases.find(alias);
    return found == model->aliases.end() ? 0 : found->second;
  };
  const int64_t challenger = resolve_alias(kChallengerAlias);
  return challenger != number && resolve_alias(kLiveAlias) == number ? challenger : 0;
}

v1::Texts GetActions(const v1::DecideResponse& response) {
  v1::Texts actions;
  actions.add_dictionary(response.action());
  actions.add_codes(0);
  return actions;
}

const v1::Texts& GetActions(const v1::DecideBatchResponse& response) { return response.actions(); }

int CountRows(const v1::DecideResponse& /*response*/) { return 1; }
int CountRows(const v1::DecideBatchResponse& response) { return response.actions().codes_size(); }

template <typename Request, typename Response>
absl::StatusOr<v1::Texts> RecomputeActions(const Model& model, const Policy& policy,
                                           const std::string& bytes, const Progress& progress) {
  Request request;
  if (!request.ParseFromString(bytes)) return absl::InternalError("the copy cannot be read.");
  request.set_with_reasons(false);
  Response response;
  RETURN_IF_ERROR(ServeDecisions(model, policy, request, response, {.progress = progress}));
  return GetActions(response);
}

// By name: under zero_one, two versions may order their actions differently.
int CountAgreements(const v1::Texts& challenger_actions, const v1::Texts& live_actions) {
  int agreement_count = 0;
  for (int row = 0; row < challenger_actions.codes_size(); ++row) {
    if (challenger_actions.dictionary(challenger_actions.codes(row)) ==
        live_actions.dictionary(live_actions.codes(row)))
      ++agreement_count;
  }
  return agreement_count;
}

}  // namespace

// A decision queued for the challenger. It has version numbers, and keeps no model in memory.
struct ShadowEvaluator::ShadowRequest {
  std::string model;
  int64_t live = 0;
  int64_t challenger = 0;
  std::shared_ptr<const Policy> policy;  // Null for zero_one, which belongs to a version.
  std::string request;
  decltype(&RecomputeActions<v1::DecideRequest, v1::DecideResponse>) decide = nullptr;
  v1::Texts actions;
  int64_t bytes = 0;
  ShadowRequest* next = nullptr;
};

ShadowEvaluator::ShadowEvaluator(const ModelCache& models, Metrics& metrics)
    : models_(models),
      outcomes_(metrics.challenger_rows()),
      worker_([this](const std::stop_token& stop) { RunWorkerLoop(stop); }) {}

ShadowEvaluator::~ShadowEvaluator() {
  worker_ = {};
  for (ShadowRequest* next = pending_; next != nullptr;) delete std::exchange(next, next->next);
}

template <typename Request, typename Response>
void ShadowEvaluator::EnqueueDecision(absl::string_view model, int64_t version,
                                      const ResolvedPolicy& resolved_policy, const Request& request,
                                      const Response& response) {
  const int64_t challenger = FindChallengerVersion(*models_.snapshot(), model, version);
  if (challenger == 0) return;
  const int row_count = CountRows(response);
  // The policy of a request with inline losses is about the size of those losses.
  const auto bytes =
      static_cast<int64_t>(sizeof(ShadowRequest) + request.ByteSizeLong() +
                           request.losses().ByteSizeLong() + row_count * sizeof(int32_t));
  const auto enqueue = [&] {
    auto shadow_request = std::make_unique<ShadowRequest>(
        ShadowRequest{.model = std::string(model),
                      .live = version,
                      .challenger = challenger,
                      .policy = resolved_policy.name == kZeroOne ? nullptr : resolved_policy.policy,
                      .request = request.SerializeAsString(),
                      .decide = RecomputeActions<Request, Response>,
                      .actions = GetActions(response),
                      .bytes = bytes});
    ShadowRequest* const first = shadow_request.release();
    while (!pending_.compare_exchange_weak(first->next, first)) {
    }
  };
  if (pending_bytes_.fetch_add(bytes) + bytes <= kMaxPendingBytes && CatchExceptions(enqueue).ok())
    return;
  pending_bytes_ -= bytes;
  outcomes_.IncrementCounter({model, "shed"}, row_count);
}

template void ShadowEvaluator::EnqueueDecision(absl::string_view, int64_t, const ResolvedPolicy&,
                                               const v1::DecideRequest&, const v1::DecideResponse&);
template void ShadowEvaluator::EnqueueDecision(absl::string_view, int64_t, const ResolvedPolicy&,
                                               const v1::DecideBatchRequest&,
                                               const v1::DecideBatchResponse&);

void ShadowEvaluator::RunWorkerLoop(const std::stop_token& stop) {
  LowerThreadPriority();
  tbb::task_arena single_thread_arena(
      1);  // Keeps a batch off TBB's workers, which have normal priority.
  while (!stop.stop_requested()) {
    std::this_thread::sleep_for(kPollInterval);
    last_sleep_time_ = Clock::now();
    for (ShadowRequest* next = pending_.exchange(nullptr); next != nullptr;) {
      const std::unique_ptr<ShadowRequest> shadow_request(std::exchange(next, next->next));
      single_thread_arena.execute([&] { RunShadowRequest(*shadow_request, stop); });
      pending_bytes_ -= shadow_request->bytes;
    }
  }
}

void ShadowEvaluator::RunShadowRequest(const ShadowRequest& shadow_request,
                                       const std::stop_token& stop) {
  const auto is_current = [&](const ServedModels& served) {
    return !stop.stop_requested() &&
           FindChallengerVersion(served, shadow_request.model, shadow_request.live) ==
               shadow_request.challenger;
  };
  const Progress::ProgressListener between_blocks = [&](double, absl::string_view) {
    ThrottleWorker();
    return is_current(*models_.snapshot()) ? absl::OkStatus() : absl::CancelledError();
  };
  const auto load = [&]() -> absl::StatusOr<std::shared_ptr<const LoadedModel>> {
    const std::shared_ptr<const ServedModels> served = models_.snapshot();
    if (!is_current(*served)) return absl::CancelledError();
    return served->FindModel(shadow_request.model)->versions.at(shadow_request.challenger)->loaded;
  };
  const auto actions = CatchExceptions([&]() -> absl::StatusOr<v1::Texts> {
    ASSIGN_OR_RETURN(const auto loaded, load());
    return shadow_request.decide(*loaded->model,
                                 shadow_request.policy ? *shadow_request.policy : loaded->zero_one,
                                 shadow_request.request, Progress(between_blocks));
  });
  const int row_count = shadow_request.actions.codes_size();
  if (!actions.ok()) {
    outcomes_.IncrementCounter(
        {shadow_request.model, absl::IsCancelled(actions.status()) ? "shed" : "failed"}, row_count);
    return;
  }
  const int agreement_count = CountAgreements(*actions, shadow_request.actions);
  outcomes_.IncrementCounter({shadow_request.model, "agreed"}, agreement_count);
  outcomes_.IncrementCounter({shadow_request.model, "disagreed"}, row_count - agreement_count);
}

void ShadowEvaluator::ThrottleWorker() {
  const Clock::duration busy_time = Clock::now() - last_sleep_time_;
  if (busy_time < kMinBusyTime) return;
  std::this_thread::sleep_for(
      std::min<Clock::duration>(kSleepToWorkRatio * busy_time, kMaxSleepTime));
  last_sleep_time_ = Clock::now();
}

}  // namespace minrisk::server
