find_package(Boost CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(PostgreSQL 14 REQUIRED)
find_package(simdjson CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(SQLite3 3.35 REQUIRED) # For RETURNING.
find_package(SQLiteCpp CONFIG REQUIRED)
# Its package names SQLite by a target that CMake deprecates.
set_property(TARGET SQLiteCpp PROPERTY INTERFACE_LINK_LIBRARIES SQLite3::SQLite3)
find_package(Threads REQUIRED)
# Its CMake package would also require the push gateway's libcurl.
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

# The service layer and its lower layers. It is independent of the transport.
add_library(minrisk_service_layer STATIC
  access/caller.cc
  access/certificates.cc
  access/secret_file_watcher.cc
  access/token_manager.cc
  api/admission_controller.cc
  api/method_table.cc
  api/methods.cc
  base/address.cc
  base/crypto.cc
  base/json_text.cc
  base/low_priority.cc
  base/names.cc
  base/resources.cc
  base/work_queue.cc
  decisions/decision_log_reader.cc
  decisions/batch_rows.cc
  decisions/group_committer.cc
  decisions/known_outcomes.cc
  decisions/log_settings.cc
  decisions/decision_logger.cc
  decisions/stored_decisions.cc
  inference/response_size.cc
  inference/inference_handler.cc
  observability/counter_family.cc
  observability/log.cc
  observability/metrics.cc
  open_inference/inputs.cc
  open_inference/open_inference.cc
  open_inference/outputs.cc
  registry/alias_rules.cc
  registry/compatibility.cc
  registry/retained_decisions.cc
  registry/model_cache.cc
  registry/model_registry.cc
  registry/model_transfer.cc
  registry/policy_registry.cc
  registry/policy_usage.cc
  registry/request_id.cc
  registry/served_models.cc
  registry/model_serialization.cc
  registry/version_loader.cc
  store/audit_records.cc
  store/backup.cc
  store/change_feed.cc
  store/connection.cc
  store/decision_records.cc
  store/drift_records.cc
  store/file_lock.cc
  store/files.cc
  store/locations.cc
  store/model_records.cc
  store/policy_records.cc
  store/policy_use_records.cc
  store/postgres_connection.cc
  store/postgres_database.cc
  store/postgres_erasure.cc
  store/postgres_staging.cc
  store/postgres_values.cc
  store/reconciliation.cc
  store/replica_barrier.cc
  store/replica_records.cc
  store/request_records.cc
  store/schema.cc
  store/sqlite_database.cc
  store/sqlite_scrubbing.cc
  store/token_records.cc
  store/job_records.cc
  training/data_set_manager.cc
  training/evaluation_plan.cc
  training/job_memory.cc
  training/job_notifier.cc
  training/job_states.cc
  training/job_manager.cc
  training/lease.cc
  training/worker.cc
  monitoring/shadow_evaluator.cc
  monitoring/drift_reporter.cc
  monitoring/drift_count_store.cc)
target_link_libraries(minrisk_service_layer
  PUBLIC minrisk_core minrisk_service_messages minrisk_storage_messages absl::btree absl::time
         PkgConfig::prometheus TBB::tbb
  PRIVATE minrisk_warnings OpenSSL::SSL spdlog::spdlog SQLiteCpp SQLite3::SQLite3
          PostgreSQL::PostgreSQL PkgConfig::utf8proc)
target_compile_definitions(minrisk_service_layer PUBLIC MINRISK_VERSION="${PROJECT_VERSION}")
minrisk_enable_unity_build(minrisk_service_layer)

# HTTP, and the protocols over it.
add_library(minrisk_http STATIC
  http/codec.cc
  http/connection.cc
  http/http_api.cc
  http/http_call.cc
  http/http_server.cc
  http/json_reader.cc
  http/json_writer.cc
  http/metrics_port.cc
  http/connection_tracker.cc
  http/v2_reader.cc
  http/v2_routes.cc
  http/v2_writer.cc)
target_link_libraries(minrisk_http
  PUBLIC minrisk_service_layer
  PRIVATE minrisk_error_details minrisk_warnings Boost::headers OpenSSL::SSL simdjson::simdjson)
minrisk_enable_unity_build(minrisk_http)

add_executable(minrisk-server
  api_ports.cc
  grpc/blocking_handler.cc
  grpc/grpc_server.cc
  grpc/parsed_size.cc
  grpc/stream_handler.cc
  grpc/unary_handler.cc
  grpc/wire.cc
  main.cc
  resource_limits.cc
  serve.cc)
target_link_libraries(minrisk-server PRIVATE
  minrisk_error_details minrisk_http minrisk_service_layer minrisk_warnings
  absl::synchronization CLI11::CLI11 gRPC::grpc++ gRPC::grpc++_reflection)
minrisk_enable_unity_build(minrisk-server)
