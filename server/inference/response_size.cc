#include "server/inference/response_size.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "minrisk/result_columns.h"
#include "server/base/limits.h"

namespace minrisk::server {
namespace {

// An allowance, in numbers, for the flags, tags and lengths of a message per row or reason.
constexpr size_t kFramingWidth = 3;
// A number has three copies: in its message, in reallocated buffers, and serialized.
constexpr int64_t kBytesPerNumber = 3 * sizeof(double);

// The number of doubles that occupy `bytes`, rounded up.
size_t ConvertBytesToWidth(size_t bytes) { return (bytes + sizeof(double) - 1) / sizeof(double); }

// A probability per class, the score and the novelty.
size_t ComputePredictionWidth(const Model& model) { return model.classes().size() + 2; }

// The maximum width of one reason: its `push`, its feature name and its wording.
size_t ComputeMaxReasonWidth(const Model& model, const v1::Policy& policy) {
  size_t bytes = 0;
  for (const v1::Feature& feature : model.metadata().features()) {
    const auto wording = policy.reasons().find(feature.name());
    const size_t wording_bytes =
        wording == policy.reasons().end() ? 0 : wording->second.ByteSizeLong();
    bytes = std::max(bytes, feature.name().size() + wording_bytes);
  }
  return 1 + ConvertBytesToWidth(bytes) + kFramingWidth;
}

absl::Status ReserveRowMemory(MemoryBudget::Reservation* reservation, int64_t row_count,
                              size_t width) {
  const int64_t max_rows = kMaxResponseCells / static_cast<int64_t>(width);
  if (row_count <= max_rows) {
    return reservation->GrowToBytes(row_count * static_cast<int64_t>(width) * kBytesPerNumber);
  }
  return ResourceExhaustedError("the response would have ", row_count, " rows as large as ", width,
                                " numbers, over the limit of ", kMaxResponseCells,
                                " numbers. Request at most ", max_rows, " rows per call.");
}

absl::Status ReserveRowMemory(MemoryBudget::Reservation* reservation, const v1::Table& table,
                              size_t width) {
  if (table.columns().empty()) return absl::OkStatus();
  const v1::Column& first = table.columns(0);
  return ReserveRowMemory(
      reservation, std::max(first.numbers().values_size(), first.texts().codes_size()), width);
}

}  // namespace

absl::Status ReserveResponseMemory(MemoryBudget::Reservation* reservation,
                                   const LoadedModel& loaded,
                                   const v1::PredictBatchRequest& request) {
  return ReserveRowMemory(reservation, request.rows(), ComputePredictionWidth(*loaded.model));
}

absl::Status ReserveResponseMemory(MemoryBudget::Reservation* reservation,
                                   const LoadedModel& loaded, const ResolvedPolicy& resolved_policy,
                                   const v1::DecideBatchRequest& request, bool force_reasons) {
  const Model& model = *loaded.model;
  const size_t advice = size_t{2} * request.unfetched_size();
  const size_t reasons =
      request.with_reasons() || force_reasons
          ? kMaxReasons * ComputeMaxReasonWidth(model, *resolved_policy.definition)
          : 0;
  return ReserveRowMemory(
      reservation, request.rows(),
      ComputePredictionWidth(model) + resolved_policy.policy->actions().size() + advice + reasons);
}

absl::Status ReserveResponseMemory(MemoryBudget::Reservation* reservation,
                                   const LoadedModel& loaded,
                                   const v1::ExplainBatchRequest& request) {
  const Model& model = *loaded.model;
  const size_t max_class_length = std::ranges::max(model.classes(), {}, &std::string::size).size();
  const size_t value_count = model.metadata().features_size() + 2;
  size_t width = value_count + ConvertBytesToWidth(2 * max_class_length) + kFramingWidth;
  for (const int component_count : loaded.mixture_sizes)
    width += component_count + ConvertBytesToWidth(max_class_length) + kFramingWidth;
  return ReserveRowMemory(reservation, request.rows(), width);
}

absl::Status ReserveResponseMemory(MemoryBudget::Reservation* reservation,
                                   const LoadedModel& loaded,
                                   const v1::GetDensityBatchRequest& request) {
  // A density per class, the evidence, the cluster and the novelty.
  return ReserveRowMemory(reservation, request.rows(), loaded.model->classes().size() + 3);
}

absl::Status ReserveResponseMemory(MemoryBudget::Reservation* reservation,
                                   const LoadedModel& loaded, const v1::SampleRequest& request) {
  // The core limits the length of texts, while sampling them.
  return ReserveRowMemory(reservation, request.count(),
                          loaded.model->metadata().features_size() + 1);
}

}  // namespace minrisk::server
