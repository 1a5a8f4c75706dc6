#include "server/http/connection_tracker.h"

#include <sys/socket.h>

#include <algorithm>

namespace minrisk::server {

ConnectionTracker::ConnectionEntry::ConnectionEntry(ConnectionTracker& tracker, int socket)
    : tracker_(tracker), socket_(socket) {
  const std::scoped_lock lock(tracker_.mutex_);
  iterator_ = tracker_.entries_.insert(tracker_.entries_.end(), this);
}

ConnectionTracker::ConnectionEntry::~ConnectionEntry() {
  const std::scoped_lock lock(tracker_.mutex_);
  tracker_.entries_.erase(iterator_);
}

void ConnectionTracker::ConnectionEntry::DetachSocket() {
  const std::scoped_lock lock(tracker_.mutex_);
  socket_ = -1;
}

void ConnectionTracker::ConnectionEntry::ShutdownSocket() {
  if (socket_ >= 0) shutdown(socket_, SHUT_RDWR);
  StopWaitTimer();
}

bool ConnectionTracker::EnsureCapacity(size_t capacity) {
  const std::scoped_lock lock(mutex_);
  if (entries_.size() < capacity) return true;
  ConnectionEntry* longest_waiting = std::ranges::min(
      entries_, {}, [](const ConnectionEntry* entry) { return entry->wait_start_time_.load(); });
  if (longest_waiting->wait_start_time_.load() == kNotWaiting) return false;
  longest_waiting->ShutdownSocket();
  return true;
}

template <typename Predicate>
void ConnectionTracker::ShutdownConnectionsIf(Predicate predicate) {
  const std::scoped_lock lock(mutex_);
  for (ConnectionEntry* entry : entries_) {
    if (predicate(*entry)) entry->ShutdownSocket();
  }
}

void ConnectionTracker::ShutdownStalledSince(Clock::time_point time) {
  ShutdownConnectionsIf([&](const ConnectionEntry& entry) {
    return !entry.idle_ && entry.wait_start_time_.load() <= time;
  });
}

void ConnectionTracker::ShutdownIdleSince(Clock::time_point time) {
  ShutdownConnectionsIf([&](const ConnectionEntry& entry) {
    return entry.idle_ && entry.wait_start_time_.load() <= time;
  });
}

void ConnectionTracker::ShutdownAllConnections() {
  ShutdownConnectionsIf([](const ConnectionEntry&) { return true; });
}

bool ConnectionTracker::empty() const {
  const std::scoped_lock lock(mutex_);
  return entries_.empty();
}

}  // namespace minrisk::server
