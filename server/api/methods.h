#pragma once

#include <vector>

#include "server/access/token_manager.h"
#include "server/api/method.h"
#include "server/decisions/decision_log_reader.h"
#include "server/decisions/log_settings.h"
#include "server/inference/inference_handler.h"
#include "server/monitoring/drift_reporter.h"
#include "server/observability/metrics.h"
#include "server/open_inference/open_inference.h"
#include "server/registry/model_registry.h"
#include "server/registry/model_transfer.h"
#include "server/registry/policy_registry.h"
#include "server/training/data_set_manager.h"
#include "server/training/job_manager.h"

namespace minrisk::server {

// The services that a transport may call. Each takes and returns the API's messages.
struct Services {
  const InferenceHandler& inference;
  const OpenInference& open_inference;
  ModelRegistry& models;
  ModelTransfer& transfer;
  PolicyRegistry& policies;
  DataSetManager& data_sets;
  JobManager& jobs;
  TokenManager& tokens;
  DriftReporter& drift;
  LogSettings& log_settings;
  DecisionLogReader& decision_reader;
  Metrics& metrics;
};

// Returns every API method with its minimum role. `services` must outlive the methods.
std::vector<ApiMethod> ListMethods(const Services& services);

}  // namespace minrisk::server
