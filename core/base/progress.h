#pragma once

#include <cstddef>
#include <functional>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace minrisk {

// Reports the progress of a long operation to its caller, who can cancel it. Cheap to copy.
class Progress {
 public:
  // Receives the completed fraction (0 to 1) and the stage's name. If it returns an error, the
  // operation stops and returns that error. It is called often and from any thread, so it must be
  // fast and thread-safe; fractions from parallel steps may arrive out of order.
  using ProgressListener =
      std::function<absl::Status(double fraction_done, absl::string_view stage)>;

  // Returns an error, which stops the operation, if `bytes` more are not available. Thread-safe.
  using MemoryCheck = absl::Status (*)(size_t bytes);

  // Has no listener, so reports are discarded.
  Progress() = default;

  // `listener` must outlive the operation.
  explicit Progress(const ProgressListener& listener, MemoryCheck memory_check = nullptr)
      : listener_(&listener), memory_check_(memory_check) {}
  explicit Progress(ProgressListener&&, MemoryCheck = nullptr) = delete;

  // Returns the progress of a step that spans the fractions `from` to `to` of this operation.
  // `stage`, a string literal, names the step unless an enclosing step already has a name.
  Progress MakeSubrange(double from, double to, absl::string_view stage = "") const {
    Progress subrange = *this;
    subrange.start_ = start_ + from * span_;
    subrange.span_ = (to - from) * span_;
    if (stage_.empty()) subrange.stage_ = stage;
    return subrange;
  }

  // Returns the progress of step `index` of `count` equal steps.
  Progress MakeStep(size_t index, size_t count) const {
    const double fraction = 1.0 / static_cast<double>(count);
    return MakeSubrange(fraction * static_cast<double>(index),
                        fraction * static_cast<double>(index + 1));
  }

  // Returns OK, or the listener's error, with which the operation must stop.
  absl::Status ReportFraction(double fraction_done) const {
    return listener_ == nullptr ? absl::OkStatus()
                                : (*listener_)(start_ + fraction_done * span_, stage_);
  }

  // Call before allocating `bytes` that the input size does not bound, such as a matrix of rows by
  // classes. Returns OK, or the error with which the operation must stop.
  absl::Status CheckMemory(size_t bytes) const {
    return memory_check_ == nullptr ? absl::OkStatus() : memory_check_(bytes);
  }

 private:
  const ProgressListener* listener_ = nullptr;
  MemoryCheck memory_check_ = nullptr;
  double start_ = 0;
  double span_ = 1;
  absl::string_view stage_;
};

}  // namespace minrisk
