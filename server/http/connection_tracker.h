#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <list>
#include <mutex>

namespace minrisk::server {

// Tracks a listener's open connections and how long each has waited for its client. Thread-safe.
//
// Shutting down a connection's socket fails its pending and future I/O operations.
class ConnectionTracker {
 public:
  using Clock = std::chrono::steady_clock;

  // Registers a connection for the lifetime of this object.
  class ConnectionEntry {
   public:
    ConnectionEntry(ConnectionTracker& tracker, int socket);
    ConnectionEntry(const ConnectionEntry&) = delete;
    ConnectionEntry& operator=(const ConnectionEntry&) = delete;
    ~ConnectionEntry();

    // The timer runs while the server waits for the client.
    void StartWaitTimer() { wait_start_time_ = Clock::now(); }
    void StopWaitTimer() { wait_start_time_ = kNotWaiting; }

    // `idle` is true between requests. The first byte of a request restarts the timer.
    void set_idle(bool idle) {
      if (idle_ && !idle) StartWaitTimer();
      idle_ = idle;
    }

    // Call this before closing the socket, whose file descriptor may then be reused.
    void DetachSocket();

   private:
    friend class ConnectionTracker;

    void ShutdownSocket();

    ConnectionTracker& tracker_;
    int socket_;
    std::list<ConnectionEntry*>::iterator iterator_;
    std::atomic<Clock::time_point> wait_start_time_ = Clock::now();
    std::atomic<bool> idle_ = true;
  };

  // Returns whether a new connection can be accepted. At `capacity`, evicts the connection that has
  // waited longest for its client, so that inactive clients cannot block new ones.
  bool EnsureCapacity(size_t capacity);

  // Shut down connections waiting since `time`: mid-request or mid-response (stalled), or idle.
  void ShutdownStalledSince(Clock::time_point time);
  void ShutdownIdleSince(Clock::time_point time);
  void ShutdownAllConnections();

  bool empty() const;

 private:
  static constexpr Clock::time_point kNotWaiting = Clock::time_point::max();

  template <typename Predicate>
  void ShutdownConnectionsIf(Predicate predicate);

  mutable std::mutex mutex_;  // Guards entries_ and each entry's socket_.
  std::list<ConnectionEntry*> entries_;
};

}  // namespace minrisk::server
