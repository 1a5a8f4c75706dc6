#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "core/base/status_macros.h"
#include "server/base/limits.h"

namespace minrisk::server {

// The total memory available to calls in flight. Thread-safe and non-blocking.
class MemoryBudget {
 public:
  // Releases its bytes to the budget on destruction.
  class Reservation {
   public:
    Reservation() = default;
    Reservation(Reservation&& other) noexcept { *this = std::move(other); }
    Reservation& operator=(Reservation&& other) noexcept {
      std::swap(budget_, other.budget_);
      std::swap(bytes_, other.bytes_);
      return *this;
    }
    ~Reservation() {
      if (bytes_ > 0) budget_->reserved_bytes_ -= bytes_;
    }

    // Grows a reservation returned by ReserveBytes to at least `bytes`. Fails as ReserveBytes does.
    absl::Status GrowToBytes(int64_t bytes) {
      if (bytes <= bytes_) return absl::OkStatus();
      const int64_t total_bytes = budget_->total_bytes_;
      if (bytes > total_bytes) {
        return ResourceExhaustedError(
            "the call needs about ", bytes / kMebibyte, " MiB of memory, but the server has ",
            total_bytes / kMebibyte,
            " MiB for calls. Send less at once, or increase the server's memory.");
      }
      for (int64_t reserved_bytes = budget_->reserved_bytes_;
           reserved_bytes + bytes - bytes_ <= total_bytes;) {
        if (!budget_->reserved_bytes_.compare_exchange_weak(reserved_bytes,
                                                            reserved_bytes + bytes - bytes_))
          continue;
        bytes_ = bytes;
        return absl::OkStatus();
      }
      return ResourceExhaustedError(
          "the server is busy: other calls use all its memory. Try again later.");
    }

   private:
    friend class MemoryBudget;

    MemoryBudget* budget_ = nullptr;
    int64_t bytes_ = 0;
  };

  explicit MemoryBudget(int64_t bytes) : total_bytes_(bytes) {}

  int64_t total_bytes() const { return total_bytes_; }

  // Existing reservations stay valid, even if they exceed the new total.
  void SetTotalBytes(int64_t bytes) { total_bytes_ = bytes; }

  // Returns ResourceExhausted if fewer than `bytes` are free.
  absl::StatusOr<Reservation> ReserveBytes(int64_t bytes) {
    Reservation reservation;
    reservation.budget_ = this;
    RETURN_IF_ERROR(reservation.GrowToBytes(bytes));
    return reservation;
  }

 private:
  std::atomic<int64_t> total_bytes_;
  std::atomic<int64_t> reserved_bytes_ = 0;
};

}  // namespace minrisk::server
