#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

namespace minrisk::server {

// An immutable value with many concurrent readers and one writer at a time.
//
// Threads are assigned round-robin to shards, each with its own lock and reference count, so
// readers do not contend. Unlike with a thread-local copy, an idle thread retains no stale value.
template <typename Value>
class AtomicSnapshot {
 public:
  AtomicSnapshot() { SetValue({}); }

  std::shared_ptr<const Value> GetValue() const {
    static std::atomic<size_t> thread_count = 0;
    thread_local size_t index = thread_count++ % kShardCount;
    const std::scoped_lock lock(shards_[index].mutex);
    return shards_[index].value;
  }

  // Every GetValue that starts after this returns sees `value`. Calls to SetValue must be
  // serialized.
  void SetValue(Value value) {
    const auto shared = std::make_shared<const Value>(std::move(value));
    for (Shard& shard : shards_) {
      std::shared_ptr<const Value> handle(std::make_shared<ValueOwner>(shared), shared.get());
      const std::scoped_lock lock(shard.mutex);
      shard.value.swap(handle);  // The old value is destroyed outside the lock.
    }
  }

 private:
  static constexpr size_t kShardCount = 64;
  static constexpr size_t kCacheLineBytes = 64;

  struct alignas(kCacheLineBytes) ValueOwner {
    explicit ValueOwner(std::shared_ptr<const Value> owned) : value(std::move(owned)) {}
    std::shared_ptr<const Value> value;
  };
  struct alignas(kCacheLineBytes) Shard {
    mutable std::mutex mutex;
    std::shared_ptr<const Value> value;
  };

  std::array<Shard, kShardCount> shards_;
};

}  // namespace minrisk::server
