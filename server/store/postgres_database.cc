#include "server/store/postgres_database.h"

#include <chrono>
#include <thread>

#include "core/base/errors.h"
#include "libpq-fe.h"
#include "server/base/errors.h"
#include "server/store/connection.h"
#include "server/store/postgres_connection.h"
#include "server/store/postgres_erasure.h"
#include "server/store/schema.h"

namespace minrisk::server {
namespace {

constexpr int kPostgresReaderCount = 5;
constexpr int kAppenderCount = 3;

// libpq's errors quote the URL, or any part of a password that it parsed as a host or a port.
absl::Status CheckUrl(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  const size_t last_at = url.rfind('@');
  if (parsed != nullptr &&
      (last_at == std::string::npos || last_at == url.find_first_of("@/", url.find("//") + 2))) {
    return absl::OkStatus();
  }
  return InvalidArgumentError(
      "the URL is malformed. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any of"
      " @ / % in those percent-encoded.");
}

class PostgresDatabase final : public Database {
 public:
  explicit PostgresDatabase(const ConnectionPool::ConnectionFactory& factory)
      : writer_(1, factory),
        readers_(kPostgresReaderCount, factory),
        appenders_(kAppenderCount, factory),
        rewriter_(1, factory) {}

  bool is_shared() const override { return true; }

  absl::Status RunTransaction(AccessMode access, TransactionBody body) override {
    if (access == AccessMode::kTransact) return writer_.RunTransaction(access, body);
    return (access == AccessMode::kRead ? readers_ : appenders_).RunTransaction(access, body);
  }

  void PurgeDeletedData() override {
    const auto rewrite = [](DatabaseConnection& connection) {
      RewriteScheduledTable(connection);
      return absl::OkStatus();
    };
    rewriter_.UseConnection(rewrite).IgnoreError();
  }

 private:
  ConnectionPool writer_;
  ConnectionPool readers_;
  ConnectionPool appenders_;
  ConnectionPool rewriter_;
};

// A migration waits only briefly for a table's lock, since other replicas' queries queue behind it.
absl::Status MigrateWithRetries(Database& database) {
  constexpr int kMaxAttempts = 20;
  constexpr std::chrono::seconds kRetryDelay(1);
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    absl::Status status =
        database.RunWriteTransaction([](Transaction& transaction) -> absl::Status {
          LimitLockWait(transaction);
          RETURN_IF_ERROR(PrepareSchema(transaction));
          DisablePayloadStatistics(transaction);
          return absl::OkStatus();
        });
    if (!absl::IsAborted(status)) return status;
    std::this_thread::sleep_for(kRetryDelay);
  }
  return absl::UnavailableError(
      "its schema cannot be migrated while another session, such as pg_dump, locks its tables. "
      "Start again when that session has ended.");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenPostgres(const std::string& url) {
  RETURN_IF_ERROR(CheckUrl(url));
  auto database = std::make_unique<PostgresDatabase>(MakePostgresConnectionFactory(url));
  RETURN_IF_ERROR(MigrateWithRetries(*database));
  return database;
}

}  // namespace minrisk::server
