#include "core/models/knn/scorer.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/models/knn/neighbor_index.h"
#include "core/models/parzen/stored_rows.h"

namespace minrisk {
namespace {

class KnnScorer final : public Scorer {
 public:
  KnnScorer(const v1::Neighbours& serialized, const WeightedRows& rows,
            std::span<const double> priors, const FeatureLayout& layout)
      : index_(rows, layout, serialized.distance()),
        labels_(serialized.labels().begin(), serialized.labels().end()),
        class_weights_(CountLevels(labels_.data(), rows.weights, static_cast<int>(priors.size()))),
        k_(serialized.k()) {
    for (const double prior : priors) prior_votes_.push_back(serialized.smoothing() * prior);
  }

  void AddLogScores(const RowBlock& rows, ColumnsView<double> scores) const override {
    CountVotes(rows, [&](size_t i, std::span<const double> votes, double /*reach*/) {
      for (size_t c = 0; c < votes.size(); ++c)
        scores[c][i] += std::log(votes[c] + prior_votes_[c]);
    });
  }

  Columns<double> ComputeLogDensities(const RowBlock& rows) const override {
    Columns<double> logs(class_weights_.size(), rows.size());
    CountVotes(rows, [&](size_t i, std::span<const double> votes, double radius) {
      size_t dimensions = 0;
      for (size_t j = 0; j < rows.numbers.count; ++j)
        dimensions += std::isnan(rows.numbers[j][i]) ? 0 : 1;
      const double log_volume = index_.ComputeLogVolume(radius, dimensions);
      for (size_t c = 0; c < votes.size(); ++c)
        logs[c][i] = std::log(votes[c] / class_weights_[c]) - log_volume;
    });
    return logs;
  }

  bool has_densities() const override { return true; }
  bool contains_rows() const override { return true; }

 private:
  // Calls visit(row index, votes per class, distance of the last neighbor) for each row.
  template <typename Visitor>
  void CountVotes(const RowBlock& rows, const Visitor& visit) const {
    std::vector<double> votes(class_weights_.size());
    for (size_t first = 0; first < rows.size(); first += NeighborIndex::kMaxQueries) {
      const size_t size = std::min(NeighborIndex::kMaxQueries, rows.size() - first);
      for (size_t i = first;
           const auto& neighbors : index_.FindNeighbors(rows, first, size, k_, {})) {
        std::ranges::fill(votes, 0);
        const double radius = index_.ForEachVote(
            neighbors, k_, [&](size_t point, double weight) { votes[labels_[point]] += weight; });
        visit(i++, votes, radius);
      }
    }
  }

  NeighborIndex index_;
  std::vector<int32_t> labels_;
  std::vector<double> class_weights_;
  std::vector<double> prior_votes_;
  double k_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<const Scorer>> LoadKnnScorer(const v1::Neighbours& serialized,
                                                            std::span<const double> priors,
                                                            const FeatureLayout& layout) {
  const absl::StatusOr<WeightedRows> rows = LoadRows(serialized.rows(), layout);
  RETURN_IF_ERROR(PrependLocation("neighbours: rows", rows.status()));
  const std::span<const int32_t> labels = AsSpan(serialized.labels());
  RETURN_IF_ERROR(CheckCount("labels", labels.size(), rows->size()));
  const auto [min_label, max_label] = std::ranges::minmax(labels);
  if (min_label < 0 || max_label >= std::ssize(priors)) {
    return InvalidArgumentError("labels must be from 0 to ", priors.size() - 1, ".");
  }
  if (!std::isnormal(serialized.k()) || serialized.k() < 0)
    return InvalidArgumentError("k must be a number above 0.");
  if (!std::isfinite(serialized.smoothing()) || serialized.smoothing() < 0) {
    return InvalidArgumentError("smoothing must be a number of 0 or more.");
  }
  if (!v1::Distance_IsValid(serialized.distance()))
    return InvalidArgumentError("distance is unknown.");
  return std::make_unique<const KnnScorer>(serialized, *rows, priors, layout);
}

}  // namespace minrisk
