#include <cstdlib>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "server/base/errors.h"
#include "server/observability/log.h"
#include "server/serve.h"
#include "server/store/backup.h"
#include "server/store/locations.h"

namespace minrisk::server {
namespace {

// Binds `flag` to its environment variable: MINRISK_TLS_CERT for --tls-cert.
CLI::Option* BindEnvironmentVariable(CLI::Option* flag) {
  return flag->envname("MINRISK_" + absl::AsciiStrToUpper(absl::StrReplaceAll(
                                        flag->get_lnames().front(), {{"-", "_"}})));
}

void DefineFlags(CLI::App& app, ServerOptions& options) {
  app.option_defaults()->always_capture_default();
  app.set_version_flag("--version", "minrisk-server " MINRISK_VERSION);
  const auto add_option = [&](const char* name, const char* type, auto& value, const char* help) {
    return BindEnvironmentVariable(app.add_option(name, value, help))->type_name(type);
  };
  const auto add_seconds_option = [&](const char* name, int min_value, int& value,
                                      const char* help) {
    add_option(name, "SECONDS", value, help)->check(CLI::Range(min_value, 86400).description(""));
  };
  add_option("--listen", "HOST:PORT", options.listen,
             "Where to serve gRPC. Port 0 picks a free one.");
  add_option("--http-listen", "HOST:PORT", options.http_listen,
             "Where to serve HTTP and JSON. Disabled by default.");
  add_option("--metrics-listen", "HOST:PORT", options.metrics_listen,
             "Where to serve /metrics, /healthz and /readyz.");
  add_option(
      "--registry", "LOCATION", options.registry,
      "Where to store models, policies and jobs: sqlite:PATH, or postgresql://... for replicas.");
  add_option("--work", "serve|train|both", options.work_mode,
             "Whether to serve calls, run jobs, or both.")
      ->check(CLI::IsMember({"serve", "train", "both"}).description(""));
  add_option("--idle-model-memory", "MIB", options.idle_model_mebibytes,
             "Memory for caching model versions that have no alias.")
      ->check(CLI::Range(0, 1 << 20).description(""));
  add_option("--tls-cert", "FILE", options.tls.chain,
             "The server's certificate chain, in PEM form.");
  add_option("--tls-key", "FILE", options.tls.key, "The certificate's private key.");
  add_option("--tls-client-ca", "FILE", options.tls.client_ca,
             "Require a client certificate signed by a CA in this file.");
  add_option("--admin-token-file", "FILE", options.admin_token_file,
             "Require tokens. This file holds the initial admin token.");
  BindEnvironmentVariable(
      app.add_flag("--insecure", options.insecure,
                   "Allow non-loopback addresses without authentication or TLS."));
  add_seconds_option(
      "--max-connection-age", 1, options.max_connection_age_seconds,
      "Connection age at which clients reconnect, so that new replicas receive calls.");
  add_seconds_option("--http-idle-timeout", 1, options.http_idle_timeout_seconds,
                     "When an idle HTTP connection is closed. Set it above the load balancer's.");
  add_seconds_option(
      "--shutdown-delay", 0, options.shutdown_delay_seconds,
      "How long new calls are still accepted after SIGTERM, with readiness failing.");
  add_seconds_option("--shutdown-grace", 0, options.shutdown_grace_seconds,
                     "How long calls in flight may run after the shutdown delay.");
  app.footer(
      "Examples:\n"
      "  minrisk-server\n"
      "  minrisk-server --listen 127.0.0.1:6000 --registry sqlite:/var/lib/minrisk/minrisk.db\n"
      "  minrisk-server --listen 0.0.0.0:50051 --admin-token-file admin.token \\\n"
      "    --tls-cert tls.crt --tls-key tls.key");
}

int RunCopy(const std::string& source, const std::string& destination) {
  const absl::StatusOr<int64_t> row_count =
      CatchExceptions([&] { return CopyRegistry(source, destination); });
  if (!row_count.ok()) {
    LogError("copy_failed", {{"error", row_count.status().message()}});
    return EXIT_FAILURE;
  }
  LogInfo("copied", {{"rows", *row_count}});
  return EXIT_SUCCESS;
}

int RunBackup(const std::string& registry, const std::string& file) {
  const absl::Status status = CatchExceptions([&] { return BackUpRegistry(registry, file); });
  if (!status.ok()) {
    LogError("backup_failed", {{"error", status.message()}});
    return EXIT_FAILURE;
  }
  LogInfo("backed_up", {{"file", file}});
  return EXIT_SUCCESS;
}

int RunRestore(const std::string& registry, const std::string& file, const std::string& previous) {
  const auto summary = CatchExceptions([&] { return RestoreRegistry(registry, file, previous); });
  if (!summary.ok()) {
    LogError("restore_failed", {{"error", summary.status().message()}});
    return EXIT_FAILURE;
  }
  if (!summary->has_previous) {
    LogError("no_previous_registry",
             {{"error",
               "the previous registry is lost or unrelated, so every token is revoked. Create new "
               "tokens, and repeat the erasures made since the backup."}});
  }
  LogInfo("restored", {{"revoked_tokens", summary->revoked_token_count},
                       {"erased_decisions", summary->erased_decision_count}});
  return EXIT_SUCCESS;
}

int RunMain(int argc, char** argv) {
  CLI::App app("Trains Bayes classifiers, and returns the action with minimum expected loss.",
               "minrisk-server");
  ServerOptions options;
  DefineFlags(app, options);
  std::string source;
  std::string destination;
  CLI::App* copy = app.add_subcommand("copy", "Copy a registry to PostgreSQL.")->footer("");
  copy->add_option("FROM", source, "sqlite:PATH, which no server has open.")->required();
  copy->add_option("TO", destination, "postgresql://..., an empty database.")->required();
  std::string file;
  std::string previous;
  CLI::App* backup = app.add_subcommand("backup", "Back up an SQLite registry, while it serves.");
  backup->add_option("FILE", file, "The file to write, or to replace.")->required();
  CLI::App* restore = app.add_subcommand("restore", "Restore a backup, but not revoked tokens.");
  restore->add_option("FILE", file, "The backup. Omit it on PostgreSQL, after pg_restore.");
  restore
      ->add_option("--previous", previous,
                   "The registry being replaced, whose tokens and erasures stay in effect. By "
                   "default, the SQLite file of --registry. With none, every token is revoked.")
      ->type_name("LOCATION");
  for (CLI::App* command : {backup, restore}) {
    command->footer("")
        ->add_option("--registry", options.registry, "The registry. Overrides MINRISK_REGISTRY.")
        ->type_name("LOCATION");
  }
  app.require_subcommand(0, 1);
  CLI11_PARSE(app, argc, argv);
  if (backup->parsed()) return RunBackup(options.registry, file);
  if (restore->parsed()) return RunRestore(options.registry, file, previous);
  if (copy->parsed()) return RunCopy(source, destination);
  const absl::Status status = CatchExceptions([&] { return RunServer(options); });
  if (status.ok()) {
    LogInfo("stopped");
  } else {
    LogError("start_failed", {{"error", status.message()}});
  }
  std::quick_exit(status.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace
}  // namespace minrisk::server

int main(int argc, char** argv) { return minrisk::server::RunMain(argc, argv); }
