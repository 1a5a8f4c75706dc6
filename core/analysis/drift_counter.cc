#include "core/analysis/drift_counter.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "core/base/random.h"
#include "core/base/status_macros.h"

namespace minrisk {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// P(bad) of the block's row `i` without the request's priors, which shift scores but are not drift.
double ComputeBadProbability(const RowScorer& scorer, const Predictions& predictions, size_t i) {
  const Model& model = scorer.model();
  double bad_probability = 0;
  double total = 0;
  for (size_t c = 0; c < model.classes().size(); ++c) {
    double probability = predictions.posteriors[c][i];
    if (!scorer.priors().empty()) {
      probability *= model.metadata().priors(static_cast<int>(c)) / scorer.priors()[c];
    }
    total += probability;
    if (c != model.good_class()) bad_probability += probability;
  }
  return bad_probability / total;
}

// Calls `visit` with the index of each count that the frame's `row` belongs to.
template <typename Visit>
void VisitBins(const DriftBins& bins, const RowScorer& scorer, const Predictions& predictions,
               size_t row, const Visit& visit) {
  bool has_every_feature = true;
  for (const auto [field, binning] : std::views::zip(scorer.fields(), bins.features())) {
    if (field.is_unfetched()) {
      has_every_feature = false;
    } else if (binning) {
      visit(binning->FindCountIndex(field.values()[row]));
    }
  }
  // A score that lacks a source is closer to the mean than those in training.
  if (const auto& score = bins.score(); score && has_every_feature) {
    visit(score->FindCountIndex(
        ComputeBadProbability(scorer, predictions, row - predictions.first_row)));
  }
}

}  // namespace

DriftCounter::DriftCounter(DriftBins bins) : bins_(std::move(bins)), counts_(bins_.size()) {}

absl::Status DriftCounter::CountAllRows(const Model& model, const Frame& frame,
                                        const Progress& progress) {
  ASSIGN_OR_RETURN(const RowScorer scorer, RowScorer::BindFrame(model, frame));
  counts_[DriftBins::kRowCountIndex].fetch_add(frame.row_count(), kRelaxed);
  return scorer.ScoreRows(progress, [&](const Predictions& predictions) {
    for (size_t i = 0; i < predictions.row_count(); ++i) {
      VisitBins(bins_, scorer, predictions, predictions.first_row + i,
                [&](size_t index) { counts_[index].fetch_add(1, kRelaxed); });
    }
  });
}

std::vector<double> DriftCounter::DrainCounts() {
  drain_count_.fetch_add(1, kRelaxed);
  submitted_row_count_.store(0, kRelaxed);
  std::vector<double> drained(counts_.size());
  std::ranges::transform(counts_, drained.begin(), [](std::atomic<uint64_t>& count) {
    return static_cast<double>(count.exchange(0, kRelaxed));
  });
  return drained;
}

void DriftSample::SampleRows(size_t row_count) {
  constexpr uint64_t kMaxRows = DriftCounter::kMaxUnsampledRows;
  const uint64_t begin = counter_->submitted_row_count_.fetch_add(row_count, kRelaxed);
  const uint64_t end = begin + row_count;
  row_count_ = row_count;
  weight_ = std::bit_ceil(RoundUp(end, kMaxRows) / kMaxRows);
  for (uint64_t run = begin & ~(weight_ - 1); run < end; run += weight_) {
    const uint64_t sampled_row =
        run + (Random(counter_->drain_count_.load(kRelaxed), run)() & (weight_ - 1));
    if (sampled_row >= begin && sampled_row < end) sampled_rows_.push_back(sampled_row - begin);
  }
  count_indices_.assign(sampled_rows_.size() * (counter_->bins_.features().size() + 1), -1);
}

void DriftSample::AssignBins(const RowScorer& scorer, const Predictions& predictions) {
  const size_t end_row = predictions.first_row + predictions.row_count();
  for (auto row = std::ranges::lower_bound(sampled_rows_, predictions.first_row);
       row != sampled_rows_.end() && *row < end_row; ++row) {
    size_t offset = (row - sampled_rows_.begin()) * (scorer.fields().size() + 1);
    VisitBins(counter_->bins_, scorer, predictions, *row,
              [&](size_t index) { count_indices_[offset++] = static_cast<int32_t>(index); });
  }
}

void DriftSample::CommitCounts() const {
  counter_->counts_[DriftBins::kRowCountIndex].fetch_add(row_count_, kRelaxed);
  for (const int32_t index : count_indices_) {
    if (index >= 0) counter_->counts_[index].fetch_add(weight_, kRelaxed);
  }
}

}  // namespace minrisk
