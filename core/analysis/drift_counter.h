#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "core/analysis/drift.h"
#include "core/base/progress.h"
#include "core/pipeline/row_scorer.h"

namespace minrisk {

// Counts one model's rows in its DriftBins, and stores no value. Thread-safe and lock-free.
class DriftCounter {
 public:
  // Between two calls of DrainCounts, this many rows are counted without sampling.
  static constexpr uint64_t kMaxUnsampledRows = 4096;

  explicit DriftCounter(DriftBins bins);

  const DriftBins& bins() const { return bins_; }

  // Scores and counts every row of `frame`. InvalidArgument names an invalid cell.
  absl::Status CountAllRows(const Model& model, const Frame& frame, const Progress& progress);

  // Returns the counts since the last call, for DriftBins::ComputeDrift.
  std::vector<double> DrainCounts();

 private:
  friend class DriftSample;

  DriftBins bins_;
  std::vector<std::atomic<uint64_t>> counts_;
  std::atomic<uint64_t> submitted_row_count_ = 0;  // Since the last DrainCounts, committed or not.
  std::atomic<uint64_t> drain_count_ = 0;          // Seeds the sampling.
};

// The bins of a sample of one call's rows. They reach the counter only at CommitCounts, so a call
// that fails or is a duplicate counts nothing.
//
// Past kMaxUnsampledRows, one row is sampled from each run of 2, 4, 8, ... rows and has the run's
// weight. The counts stay unbiased, and their cost grows with the logarithm of the traffic.
class DriftSample {
 public:
  explicit DriftSample(DriftCounter& counter) : counter_(&counter) {}

  // Call once, before AssignBins.
  void SampleRows(size_t row_count);

  // Finds the bins of the block's sampled rows. Threads may pass different blocks.
  void AssignBins(const RowScorer& scorer, const Predictions& predictions);

  void CommitCounts() const;

 private:
  DriftCounter* counter_;
  size_t row_count_ = 0;
  uint64_t weight_ = 1;
  std::vector<size_t> sampled_rows_;    // Ascending.
  std::vector<int32_t> count_indices_;  // Per sampled row, one per feature and the score, or -1.
};

}  // namespace minrisk
