#include "core/training/metrics.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <span>
#include <utility>

#include "core/kernels/sort.h"
#include "core/schema/quantiles.h"
#include "core/schema/training_set.h"

namespace minrisk {
namespace {

constexpr double kMinProbability = 1e-15;
constexpr size_t kCalibrationBandCount = 10;
constexpr size_t kMaxRocPoints = 100;

// The rows whose P(bad) lies in one band.
struct ScoreBand {
  QuantileBin band;
  double bad_weight = 0;
  double good_weight = 0;
  double predicted = 0;  // The sum of weight * P(bad).
};

// Rows in order of P(bad).
class ScoreRanking {
 public:
  explicit ScoreRanking(const RowMetrics& rows)
      : rows_(rows),
        risks_(rows.bad_probabilities),
        weighted_values_(SumWeightsByValue(risks_.data(), rows.weights)),
        tie_indices_(rows.size()) {
    std::vector<SortEntry> order(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) {
      (IsBad(i) ? bad_weight_ : good_weight_) += rows.weights[i];
      order[i] = {i, EncodeSortKey(risks_[i])};
    }
    SortEntries(order);
    for (size_t position = 1, tie = 0; position < order.size(); ++position) {
      if (order[position].key != order[position - 1].key) ++tie;
      tie_indices_[order[position].item] = tie;
    }
  }

  double bad_weight() const { return bad_weight_; }
  double good_weight() const { return good_weight_; }

  // At most `count` bands, by ascending P(bad).
  std::vector<ScoreBand> GroupIntoBands(size_t count) const {
    const std::vector<QuantileBin> bands = ComputeQuantileBins(weighted_values_, count);
    std::vector<ScoreBand> score_bands;
    score_bands.reserve(bands.size());
    for (const QuantileBin& band : bands) score_bands.push_back({band});
    const bool one_per_tie = bands.size() == weighted_values_.size();
    for (size_t i = 0; i < rows_.size(); ++i) {
      ScoreBand& score_band =
          score_bands[one_per_tie ? tie_indices_[i] : FindQuantileBin(bands, risks_[i])];
      (IsBad(i) ? score_band.bad_weight : score_band.good_weight) += rows_.weights[i];
      score_band.predicted += rows_.weights[i] * risks_[i];
    }
    return score_bands;
  }

  // The ROC curve at the lower bound of each band, by descending cutoff.
  std::vector<v1::RocPoint> ComputeRocCurve(size_t count) const {
    const std::vector<ScoreBand> score_bands = GroupIntoBands(count);
    std::vector<v1::RocPoint> points;
    double bad_above = 0;
    double good_above = 0;
    for (const ScoreBand& score_band : std::views::reverse(score_bands)) {
      v1::RocPoint& point = points.emplace_back();
      point.set_cutoff(score_band.band.low);
      point.set_true_positive_rate((bad_above += score_band.bad_weight) / bad_weight_);
      point.set_false_positive_rate((good_above += score_band.good_weight) / good_weight_);
    }
    return points;
  }

  std::vector<double> ComputeAucTerms() const {
    if (bad_weight_ == 0 || good_weight_ == 0) return {};
    // A row's placement is the fraction of opposite-class rows that it is ranked correctly against.
    std::vector<double> bad_placements;
    std::vector<double> good_placements;
    double auc = 0;
    double bad_below = 0;
    double good_below = 0;
    for (const ScoreBand& tie : GroupIntoBands(weighted_values_.size())) {
      bad_placements.push_back((good_below + tie.good_weight / 2) / good_weight_);
      good_placements.push_back(1 - (bad_below + tie.bad_weight / 2) / bad_weight_);
      auc += tie.bad_weight / bad_weight_ * bad_placements.back();
      bad_below += tie.bad_weight;
      good_below += tie.good_weight;
    }
    std::vector<double> terms(rows_.size());
    for (size_t i = 0; i < terms.size(); ++i) {
      const size_t tie = tie_indices_[i];
      const double influence = IsBad(i) ? (bad_placements[tie] - auc) / bad_weight_
                                        : (good_placements[tie] - auc) / good_weight_;
      terms[i] = auc + influence * (bad_weight_ + good_weight_);
    }
    return terms;
  }

 private:
  bool IsBad(size_t row) const { return std::cmp_not_equal(rows_.labels[row], rows_.good_class); }

  const RowMetrics& rows_;
  std::span<const double> risks_;
  std::vector<WeightedValue> weighted_values_;
  std::vector<size_t> tie_indices_;  // Per row, its index in weighted_values_.
  double bad_weight_ = 0;
  double good_weight_ = 0;
};

double ComputeLabelEntropy(const RowMetrics& rows, double total) {
  double entropy = 0;
  const int class_count = std::ranges::max(rows.labels) + 1;
  for (const double weight : CountLevels(rows.labels.data(), rows.weights, class_count)) {
    if (weight > 0) entropy -= weight / total * std::log(weight / total);
  }
  return entropy;
}

}  // namespace

void RowMetrics::ResizeRows(size_t row_count) {
  for (auto* terms : {&bad_probabilities, &log_losses, &brier_scores, &accuracies}) {
    terms->resize(row_count);
  }
}

void RowMetrics::SetPosteriors(const Columns<double>& posteriors, size_t first) {
  for (size_t i = 0, row = first; i < posteriors.rows(); ++i, ++row) {
    const auto label = static_cast<size_t>(labels[row]);
    double bad_probability = 0;
    double brier_score = 0;
    size_t predicted = 0;
    for (size_t c = 0; c < posteriors.count(); ++c) {
      const double probability = posteriors[c][i];
      if (c != good_class) bad_probability += probability;
      brier_score += std::pow(probability - (c == label ? 1 : 0), 2) / 2;
      if (probability > posteriors[predicted][i]) predicted = c;
    }
    bad_probabilities[row] = bad_probability;
    log_losses[row] = -std::log(std::max(kMinProbability, posteriors[label][i]));
    brier_scores[row] = brier_score;
    accuracies[row] = predicted == label ? 1 : 0;
  }
}

RowMetrics ComputeRowMetrics(const ScoredRows& posteriors, size_t good_class) {
  RowMetrics rows;
  rows.good_class = good_class;
  rows.labels = posteriors.labels;
  rows.weights = posteriors.weights;
  rows.ResizeRows(posteriors.size());
  rows.SetPosteriors(posteriors.values, 0);
  return rows;
}

std::vector<double> ComputeAucTerms(const RowMetrics& rows) {
  return ScoreRanking(rows).ComputeAucTerms();
}

double ComputeWeightedMean(const std::vector<double>& terms, const std::vector<double>& weights) {
  return std::inner_product(terms.begin(), terms.end(), weights.begin(), 0.0) /
         std::accumulate(weights.begin(), weights.end(), 0.0);
}

v1::Metrics ComputeMetrics(const RowMetrics& rows) {
  const ScoreRanking ranking(rows);
  const double total = ranking.bad_weight() + ranking.good_weight();
  v1::Metrics metrics;
  metrics.set_rows(total);
  metrics.set_bad_rate(ranking.bad_weight() / total);
  metrics.set_log_loss(ComputeWeightedMean(rows.log_losses, rows.weights));
  metrics.set_prior_log_loss(ComputeLabelEntropy(rows, total));
  metrics.set_brier(ComputeWeightedMean(rows.brier_scores, rows.weights));
  metrics.set_accuracy(ComputeWeightedMean(rows.accuracies, rows.weights));
  for (const ScoreBand& score_band : ranking.GroupIntoBands(kCalibrationBandCount)) {
    v1::CalibrationBand& band = *metrics.add_calibration();
    band.set_low(score_band.band.low);
    band.set_high(score_band.band.high);
    band.set_rows(score_band.bad_weight + score_band.good_weight);
    band.set_predicted(score_band.predicted / band.rows());
    band.set_observed(score_band.bad_weight / band.rows());
  }
  const std::vector<double> auc_terms = ranking.ComputeAucTerms();
  if (auc_terms.empty()) return metrics;
  metrics.set_auc(std::clamp(ComputeWeightedMean(auc_terms, rows.weights), 0.0, 1.0));
  metrics.set_gini(2 * metrics.auc() - 1);
  double ks = 0;
  for (const v1::RocPoint& point : ranking.ComputeRocCurve(rows.size())) {
    ks = std::max(ks, point.true_positive_rate() - point.false_positive_rate());
  }
  metrics.set_ks(ks);
  for (v1::RocPoint& point : ranking.ComputeRocCurve(kMaxRocPoints))
    *metrics.add_roc() = std::move(point);
  return metrics;
}

}  // namespace minrisk
