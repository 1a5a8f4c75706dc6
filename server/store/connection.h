// The connection interface that an SQL engine implements, and a pool that runs transactions on it.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "server/store/database.h"

namespace minrisk::server {

// The timeout of each individual storage operation.
inline constexpr std::chrono::seconds kStorageTimeout(5);

// Used by one thread at a time. Its methods throw StorageFailure.
class DatabaseConnection : public Transaction {
 public:
  virtual void BeginTransaction(AccessMode access) = 0;
  virtual void CommitTransaction() = 0;

  // Rolls back the open transaction, if any. Returns false if the connection is unusable.
  virtual bool ResetConnection() noexcept = 0;
};

// Up to `size` connections, opened on demand and replaced when they fail. Callers are served in
// FIFO order, so a long series of transactions causes no starvation. Thread-safe.
class ConnectionPool {
 public:
  using ConnectionFactory = std::function<std::unique_ptr<DatabaseConnection>()>;

  ConnectionPool(int size, ConnectionFactory factory)
      : factory_(std::move(factory)), free_slot_count_(size) {}

  // Runs one transaction, with the contract of Database::RunWriteTransaction.
  absl::Status RunTransaction(AccessMode access, Database::TransactionBody body);

  // Passes `body` a connection with no open transaction. A StorageFailure becomes the result.
  absl::Status UseConnection(absl::FunctionRef<absl::Status(DatabaseConnection&)> body);

 private:
  // Waits for a free slot, and returns an idle connection or null.
  std::unique_ptr<DatabaseConnection> AcquireSlot();
  void ReleaseSlot(std::unique_ptr<DatabaseConnection> connection);
  // While storage is unresponsive, one caller at a time tries to connect and the others fail
  // immediately, which frees their threads for other requests.
  std::unique_ptr<DatabaseConnection> OpenConnection();

  const ConnectionFactory factory_;
  std::atomic<int> pending_open_count_ = 0;
  std::atomic<bool> is_unresponsive_ = false;  // The latest open failed after more than 1 s.
  std::mutex mutex_;                           // Guards the members below.
  int free_slot_count_;
  std::vector<std::unique_ptr<DatabaseConnection>> idle_connections_;
  std::list<std::condition_variable> waiters_;
};

}  // namespace minrisk::server
