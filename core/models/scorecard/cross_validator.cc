#include "core/models/scorecard/cross_validator.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>

#include "core/base/parallel.h"
#include "core/base/status_macros.h"
#include "core/kernels/softmax.h"
#include "core/models/folds.h"
#include "core/models/scorecard/booster.h"
#include "core/models/scorecard/fit.h"

namespace minrisk::scorecard {
namespace {

// The candidate penalties are descending powers of two, starting above the likely optimum.
constexpr size_t kInitialPenalty = 64;
constexpr int kLastExponent = -7;

constexpr int kRoundsPerCheck = 10;
constexpr int kMaxRounds = 5000;

// The minimum loss decrease that counts as an improvement, as a fraction of the prior's loss.
constexpr double kMinLossImprovement = 1e-4;

// More features, or larger row weights, can require a larger penalty.
int ComputeInitialExponent(const TrainingSet& sample) {
  const double mean_weight = sample.total_weight() / static_cast<double>(sample.size());
  const auto penalty =
      static_cast<double>(std::max(kInitialPenalty, sample.layout.features.size()));
  return std::ilogb(penalty * std::max(1.0, mean_weight));
}

void AddGains(std::span<const Tree> trees, PairGains& gains) {
  for (const Tree& tree : trees) {
    for (const TreeSplit& child : tree.children) {
      if (child.feature == tree.root.feature) continue;
      gains[std::minmax(tree.root.feature, child.feature)] += child.gain;
    }
  }
}

}  // namespace

void BlendScores(std::span<const double> first, const double* second, double fraction,
                 double* out) {
  std::ranges::transform(first, std::span(second, first.size()), out,
                         [&](double a, double b) { return a + fraction * (b - a); });
}

// Adds score(class, row) to `pooled` for each row that `fold` holds out, weighted by the held-out
// fraction.
template <typename Score>
void CrossValidator::PoolOutOfFoldScores(size_t fold, const Score& score,
                                         Columns<double>& pooled) const {
  const RowSelection& held = held_out_[fold];
  for (size_t c = problems_[fold].first_fitted(); c < pooled.count(); ++c) {
    for (size_t i = 0; i < held.rows.size(); ++i) {
      const size_t row = held.rows[i];
      pooled[c][row] += held.weights[i] / scored_.sample.weights[row] * score(c, row);
    }
  }
}

CrossValidator::CrossValidator(const BinnedSample& data, const BinnedSample& scored,
                               const RowSelection& scored_rows, const Constraints& constraints,
                               int folds, uint64_t seed)
    : scored_(scored),
      bases_(data.features.begin(), data.features.end()),
      weights_(folds, data.sample.weights),
      scored_weights_(folds, scored_rows.weights) {
  const Folds assignment(data.sample, folds, seed);
  const RowSelection all_rows = SubsampleRows(data.sample.weights, data.sample.size(), seed);
  for (int fold = 0; fold < folds; ++fold) {
    for (const size_t row : assignment.SelectHeldOutRows(fold, all_rows).rows) {
      weights_[fold][row] *= 1 - assignment.GetHeldOutFraction(fold, row);
    }
    for (const size_t index :
         held_out_.emplace_back(assignment.SelectHeldOutRows(fold, scored_rows)).rows) {
      scored_weights_[fold][index] *=
          1 - assignment.GetHeldOutFraction(fold, scored_rows.rows[index]);
    }
    problems_.push_back({data, constraints, weights_[fold]});
    smooth_.emplace_back(problems_[fold], bases_);
  }
  prior_loss_ = ComputeSmoothLoss();
}

absl::StatusOr<double> CrossValidator::FitSmoothFolds(double tolerance, const Progress& progress) {
  const int first = ComputeInitialExponent(problems_[0].data.sample);
  const int steps = first - kLastExponent + 1;
  double best = 0;
  double best_loss = std::numeric_limits<double>::infinity();
  for (int step = 0; step < steps; ++step) {
    const double penalty = std::ldexp(1, first - step);
    const Progress step_progress = progress.MakeStep(step, steps);
    std::vector<SmoothFit> before = smooth_;
    RETURN_IF_ERROR(ParallelFor(smooth_.size(), [&](size_t fold) {
      return smooth_[fold].FitCoefficients(penalty, tolerance,
                                           step_progress.MakeStep(fold, smooth_.size()));
    }));
    const double loss = ComputeSmoothLoss();
    if (loss > best_loss) {
      smooth_.swap(before);
      break;
    }
    best = penalty;
    best_loss = loss;
  }
  return best;
}

Columns<double> CrossValidator::ComputeSmoothOutOfFoldScores() const {
  Columns<double> pooled(scored_.sample.class_count, scored_.sample.size());
  for (size_t fold = 0; fold < smooth_.size(); ++fold) {
    const Columns<double> scores = smooth_[fold].ComputeScores(scored_);
    PoolOutOfFoldScores(fold, [&](size_t c, size_t row) { return scores[c][row]; }, pooled);
  }
  return pooled;
}

double CrossValidator::ComputeSmoothLoss() const {
  const Columns<double> scores = ComputeSmoothOutOfFoldScores();
  return ComputeBlendLoss(scores, scores, 0);
}

absl::StatusOr<BoostingResult> CrossValidator::BoostFolds(std::span<const BoostOptions> options,
                                                          int early_stopping_rounds,
                                                          const Progress& progress) const {
  const size_t folds = problems_.size();
  std::vector<std::unique_ptr<Booster>> boosters(folds);
  tbb::parallel_for(size_t{0}, folds, [&](size_t fold) {
    boosters[fold] = std::make_unique<Booster>(
        ScorecardProblem{scored_, problems_[fold].constraints, scored_weights_[fold]},
        ComputeInitialScores(problems_[fold], smooth_[fold], scored_), options[fold]);
  });
  BoostingResult best{
      0, std::numeric_limits<double>::infinity(), {}, std::vector<PairGains>(folds)};
  std::vector<PairGains> gains(folds);
  std::vector<double> losses(folds);
  for (int rounds = 0; rounds <= std::min(kMaxRounds, best.rounds + early_stopping_rounds);
       rounds += kRoundsPerCheck) {
    RETURN_IF_ERROR(ParallelFor(folds, [&](size_t fold) {
      for (int round = 0; round < std::min(rounds, kRoundsPerCheck); ++round) {
        // The final round count is unknown, so progress approaches 1 asymptotically.
        RETURN_IF_ERROR(progress.ReportFraction(rounds / (rounds + 3.0 * early_stopping_rounds)));
        boosters[fold]->RunRound();
        AddGains(boosters[fold]->TakeTrees(), gains[fold]);
      }
      losses[fold] = boosters[fold]->ComputeLoss(held_out_[fold]);
      return absl::OkStatus();
    }));
    const double loss = std::accumulate(losses.begin(), losses.end(), 0.0);
    if (!std::isfinite(loss) || loss >= best.loss - kMinLossImprovement * prior_loss_) continue;
    best.rounds = rounds;
    best.loss = loss;
    best.gains = gains;
    best.out_of_fold = {};  // Frees the matrix before the next is allocated.
    best.out_of_fold = {scored_.sample.class_count, scored_.sample.size()};
    for (size_t fold = 0; fold < folds; ++fold) {
      PoolOutOfFoldScores(fold, std::bind_front(&Booster::GetLogScore, boosters[fold].get()),
                          best.out_of_fold);
    }
  }
  return best;
}

double CrossValidator::ComputeBlendLoss(const Columns<double>& first, const Columns<double>& second,
                                        double fraction) const {
  const TrainingSet& sample = scored_.sample;
  Columns<double> block(first.count(), kBlockRows);
  std::array<double, kBlockRows> label_scores;
  std::array<double, kBlockRows> log_totals;
  double loss = 0;
  for (size_t start = 0; start < sample.size(); start += kBlockRows) {
    const size_t count = std::min(kBlockRows, sample.size() - start);
    for (size_t c = 0; c < first.count(); ++c) {
      BlendScores({first[c] + start, count}, second[c] + start, fraction, block[c]);
    }
    for (size_t i = 0; i < count; ++i) label_scores[i] = block[sample.labels[start + i]][i];
    ApplySoftmax(block.view(), log_totals.data());
    for (size_t i = 0; i < count; ++i) {
      loss += sample.weights[start + i] * (log_totals[i] - label_scores[i]);
    }
  }
  return loss;
}

}  // namespace minrisk::scorecard
