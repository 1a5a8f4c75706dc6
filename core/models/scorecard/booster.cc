#include "core/models/scorecard/booster.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace minrisk::scorecard {
namespace {

constexpr double kProbabilityScale = 65'536;

// Keeps the odds within a double's range.
constexpr double kMaxInitialScore = 200;

// The Taylor series of exp(x): accurate to 1e-4 up to kMaxLeafValue, and 1e-8 for a typical step.
double ApproximateExp(double x) {
  return 1 + x * (1 + x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24 + x * (1.0 / 120)))));
}

}  // namespace

Booster::Booster(const ScorecardProblem& problem, Columns<double> initial_scores,
                 const BoostOptions& options)
    : problem_(problem),
      random_(options.seed, 0),
      tree_builder_(problem, options),
      odds_(std::move(initial_scores)),
      inclusion_probabilities_(problem.rows()),
      weights_(problem.rows()),
      rows_(problem.rows()) {
  for (size_t c = 0; c < odds_.count(); ++c) {
    for (double& score : std::span(odds_[c], problem.rows())) {
      score = std::exp(std::clamp(score, -kMaxInitialScore, kMaxInitialScore));
    }
  }
  const double fraction = options.tree_parameters.row_fraction;
  for (size_t row = 0; row < problem.rows(); ++row) {
    const double weight = problem.weights[row];
    if (weight == 0) continue;
    // A row of weight w > 1 represents w rows, and is sampled if any of them would be.
    const double probability = weight <= 1 ? fraction : 1 - std::pow(1 - fraction, weight);
    inclusion_probabilities_[row] = static_cast<uint16_t>(probability * (kProbabilityScale - 1));
    weights_[row] = weight * fraction / probability;
  }
}

void Booster::RunRound() {
  const std::span<const uint32_t> rows(rows_.data(), DrawRows());
  EnsureSize(rows.size(), scales_);
  EnsureSize(rows.size(), gradients_);
  for (size_t i = 0; i < rows.size(); ++i) scales_[i] = 1 / SumOdds(rows[i]);
  const std::span<const int32_t> labels = problem_.labels();
  for (size_t c = problem_.first_fitted(); c < problem_.classes(); ++c) {
    const double* const odds = odds_[c];
    const auto label = static_cast<int32_t>(c);
    for (size_t i = 0; i < rows.size(); ++i) {
      const uint32_t row = rows[i];
      const double p = odds[row] * scales_[i];
      const int is_class = labels[row] == label ? 1 : 0;
      gradients_[i] = {weights_[row] * (is_class - p), weights_[row] * p * (1 - p)};
    }
    if (const std::optional<Tree> tree =
            tree_builder_.BuildTree(c, {rows, std::span(gradients_).first(rows.size())}, random_)) {
      ApplyTree(*tree);
      trees_.push_back(*tree);
    }
  }
}

double Booster::GetLogScore(size_t label, size_t row) const { return std::log(odds_[label][row]); }

double Booster::ComputeLoss(const RowSelection& rows) const {
  double loss = 0;
  for (size_t i = 0; i < rows.rows.size(); ++i) {
    const size_t row = rows.rows[i];
    loss += rows.weights[i] * std::log(SumOdds(row) / odds_[problem_.labels()[row]][row]);
  }
  return loss;
}

size_t Booster::DrawRows() {
  size_t count = 0;
  uint64_t bits = 0;
  for (uint32_t row = 0; row < inclusion_probabilities_.size(); ++row, bits >>= 16) {
    if (row % 4 == 0) bits = random_();
    rows_[count] = row;
    count += static_cast<size_t>(static_cast<uint16_t>(bits) < inclusion_probabilities_[row]);
  }
  return count;
}

void Booster::ApplyTree(const Tree& tree) {
  const BinnedSample& data = problem_.data;
  const auto& [zero, one] = tree.children;
  const CellValues membership =
      tree.root.ComputeMembership(data.features[tree.root.feature], tree.ramp);
  const CellValues zero_values = zero.ComputeCellValues(data.features[zero.feature], tree.ramp);
  const CellValues one_values = one.ComputeCellValues(data.features[one.feature], tree.ramp);
  const CellIndex* const root_cells = data.cells[tree.root.feature];
  const CellIndex* const zero_cells = data.cells[zero.feature];
  const CellIndex* const one_cells = data.cells[one.feature];
  double* const odds = odds_[tree.label];
  const double base = tree.base;
  for (size_t row = 0; row < problem_.rows(); ++row) {
    const double value = zero_values[zero_cells[row]];
    const double change = one_values[one_cells[row]] - value;
    odds[row] *= ApproximateExp(base + value + membership[root_cells[row]] * change);
  }
}

double Booster::SumOdds(size_t row) const {
  double total = 0;
  for (size_t c = 0; c < odds_.count(); ++c) total += odds_[c][row];
  return total;
}

}  // namespace minrisk::scorecard
