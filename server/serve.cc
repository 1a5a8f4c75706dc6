#include "server/serve.h"

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "core/base/errors.h"
#include "server/access/secret_file_watcher.h"
#include "server/api/methods.h"
#include "server/api_ports.h"
#include "server/base/allocator.h"
#include "server/base/errors.h"
#include "server/base/periodic.h"
#include "server/base/resources.h"
#include "server/http/metrics_port.h"
#include "server/observability/log.h"
#include "server/resource_limits.h"
#include "server/store/locations.h"
#include "server/training/worker.h"

namespace minrisk::server {
namespace {

constexpr std::chrono::seconds kCleanupTimeout(4);

void AddRegistryGauges(const ChangeFeed& changes, const ModelCache& model_cache, Metrics& metrics) {
  metrics.AddGauge("minrisk_registry_up", "Whether this replica is connected to the registry.",
                   [&] { return changes.is_available() ? 1 : 0; });
  metrics.AddGauge("minrisk_unusable_versions", "Versions with an alias that cannot be served.",
                   [&] { return model_cache.snapshot()->ListUnusableModels().size(); });
}

// Threads inherit the signal mask, so only sigwait receives these signals.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// An unresponsive registry would block each destructor. All acknowledged writes are already stored.
void ScheduleForcedExit(std::chrono::seconds timeout) {
  std::thread([timeout] {
    std::this_thread::sleep_for(timeout);
    LogError("stop_cut_short");
    std::quick_exit(EXIT_SUCCESS);
  }).detach();
}

}  // namespace

absl::Status RunServer(const ServerOptions& options) {
  ASSIGN_OR_RETURN(ApiPorts::ListenAddresses addresses,
                   ApiPorts::ListenAddresses::ParseAddresses(options));
  ASSIGN_OR_RETURN(Address metrics_address,
                   Address::ParseFlag("--metrics-listen", options.metrics_listen));
  const sigset_t stop_signals = BlockStopSignals();
  std::signal(SIGPIPE, SIG_IGN);  // A closed log pipe must not terminate the server.
  ResourceLimits limits;
  SetMallocThresholds();
  std::atomic<bool> ready = false;
  MetricsPort metrics_port(ready);
  ASSIGN_OR_RETURN(metrics_address.port, metrics_port.OpenListener(metrics_address));
  LogInfo("starting", {{"metrics_address", metrics_address.ToString()}});

  ASSIGN_OR_RETURN(const std::unique_ptr<Database> database, OpenRegistry(options.registry));
  Metrics metrics;
  ChangeFeed changes(*database);
  TokenManager tokens(*database, changes);
  SecretFileWatcher secret_files(options.admin_token_file, options.tls, tokens);
  RETURN_IF_ERROR(secret_files.StartPolling(metrics));
  ModelCache model_cache(*database, changes, options.idle_model_mebibytes * kMebibyte);
  PolicyUsage policy_usage(*database);
  ModelRegistry models(*database, model_cache, policy_usage);
  ModelTransfer transfer(*database, models, limits.call_memory());
  PolicyRegistry policies(*database, changes, policy_usage);
  LogSettings log_settings(*database, changes, model_cache);
  const absl::Cleanup unsubscribe_guard = [&] { changes.RemoveSubscribers(); };
  RETURN_IF_ERROR(changes.PollChanges());
  RETURN_IF_ERROR(model_cache.StartCache());
  const std::jthread change_poller =
      StartPeriodicThread(ChangeFeed::kPollInterval, [&] { changes.PollChanges().IgnoreError(); });
  AddRegistryGauges(changes, model_cache, metrics);
  const std::jthread purger = StartPeriodicThread(std::chrono::seconds(1), [&] {
    CatchExceptions([&] { database->PurgeDeletedData(); }).IgnoreError();
  });
  DataSetManager data_sets(*database);
  JobNotifier job_notifier(*database, metrics);
  JobManager jobs(*database, models, policies, job_notifier);
  std::optional<Worker> worker;
  if (options.work_mode != "serve") worker.emplace(*database, models, policies, job_notifier);
  DecisionLogReader decision_reader(*database, model_cache, policies);
  DecisionLogger decision_logger(*database, log_settings, metrics);
  DriftCountStore drift_counts(*database);
  DriftReporter drift(*database, model_cache, drift_counts, metrics);
  ShadowEvaluator challenger(model_cache, metrics);
  WorkQueue queue;
  const InferenceHandler inference(model_cache, policies, *database, decision_logger, metrics,
                                   drift_counts, challenger, queue);
  const OpenInference open_inference(model_cache, inference, queue, ready);
  const Services services{.inference = inference,
                          .open_inference = open_inference,
                          .models = models,
                          .transfer = transfer,
                          .policies = policies,
                          .data_sets = data_sets,
                          .jobs = jobs,
                          .tokens = tokens,
                          .drift = drift,
                          .log_settings = log_settings,
                          .decision_reader = decision_reader,
                          .metrics = metrics};

  const std::vector<ApiMethod> methods = ListMethods(services);
  const AdmissionController admission(tokens, limits.call_memory());
  ApiPorts api_ports(admission, methods);
  RETURN_IF_ERROR(api_ports.OpenListeners(options, addresses));
  metrics_port.ExposeMetrics(metrics);
  const absl::Cleanup metrics_port_guard = [&] { metrics_port.CloseListener(); };
  const std::jthread limit_watcher = limits.StartLimitWatcher(queue, api_ports);
  ready = true;
  LogInfo("listening", {{"address", addresses.grpc ? addresses.grpc->ToString() : ""},
                        {"http_address", addresses.http ? addresses.http->ToString() : ""},
                        {"metrics_address", metrics_address.ToString()},
                        {"cores", GetUsableCoreCount()},
                        {"memory_bytes", GetMemoryLimitBytes()}});

  int signal = 0;
  sigwait(&stop_signals, &signal);
  ready = false;
  LogInfo("draining", {{"signal", signal}});
  api_ports.BeginShutdown();
  std::this_thread::sleep_for(std::chrono::seconds(options.shutdown_delay_seconds));
  ScheduleForcedExit(std::chrono::seconds(options.shutdown_grace_seconds) + kCleanupTimeout);
  jobs.RequestStop();
  if (worker) worker->RequestStop();
  api_ports.DrainCalls(std::chrono::seconds(options.shutdown_grace_seconds));
  return absl::OkStatus();
}

}  // namespace minrisk::server
