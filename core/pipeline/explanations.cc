#include "core/pipeline/explanations.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/models/scorer.h"

namespace minrisk {
namespace {

ClassContrast FindTopTwoClasses(const Columns<double>& posteriors, size_t row) {
  const auto classes = std::views::iota(size_t{0}, posteriors.count());
  const size_t top = std::ranges::max(classes, {}, [&](size_t c) { return posteriors[c][row]; });
  return {top, std::ranges::max(classes, {},
                                [&](size_t c) { return c == top ? -1 : posteriors[c][row]; })};
}

// Two impossible classes differ by 0. A log-score that overflowed to NaN counts as impossible, as
// it does in the posterior.
double SubtractLogScores(double a, double b) {
  a = std::fmax(a, -HUGE_VAL);
  b = std::fmax(b, -HUGE_VAL);
  return a == b ? 0 : a - b;
}

// `base_scores` are the log-scores of a row in which every feature is missing.
Explanations ExplainBlock(const RowScorer& scorer, std::optional<ClassContrast> contrast,
                          const Columns<double>& base_scores, size_t first_row, size_t row_count) {
  const Model& model = scorer.model();
  Explanations result;
  const Predictions& predictions = result.predictions = scorer.ScoreBlock(first_row, row_count);
  const RowBlock rows = predictions.encoded_rows.block(0);
  const Columns<double>& posteriors = predictions.posteriors;
  const Columns<double> scores = model.ComputeLogScores(rows, scorer.priors());
  const Columns<double> terms = model.ComputeContributions(rows);
  result.contributions = {model.layout().features.size(), row_count};
  result.contrasts.reserve(row_count);
  result.base_log_odds.reserve(row_count);
  result.log_odds.reserve(row_count);
  for (size_t i = 0; i < row_count; ++i) {
    const auto [a, b] =
        result.contrasts.emplace_back(contrast ? *contrast : FindTopTwoClasses(posteriors, i));
    result.base_log_odds.push_back(SubtractLogScores(base_scores[a][0], base_scores[b][0]));
    if ((predictions.flags[i] & v1::FLAG_ZERO_DENSITY) != 0) {
      result.log_odds.push_back(std::log(posteriors[a][i] / posteriors[b][i]));
      continue;
    }
    result.log_odds.push_back(SubtractLogScores(scores[a][i], scores[b][i]));
    for (size_t f = 0; f < result.contributions.count(); ++f) {
      const size_t offset = f * scores.count();
      result.contributions[f][i] = SubtractLogScores(terms[offset + a][i], terms[offset + b][i]);
    }
  }
  for (const auto& density : model.scorer().densities()) {
    result.responsibilities.push_back(density->ComputeResponsibilities(rows));
  }
  return result;
}

}  // namespace

absl::StatusOr<std::optional<ClassContrast>> ReadContrast(const v1::Contrast& contrast,
                                                          const Model& model) {
  if (contrast.class_name().empty() && contrast.versus().empty()) {
    if (model.classes().size() > 2) return std::nullopt;
    return ClassContrast{model.classes().size() - 1 - model.good_class(), model.good_class()};
  }
  const std::optional<size_t> subject = MatchClass(contrast.class_name(), model.classes());
  const std::optional<size_t> versus = MatchClass(contrast.versus(), model.classes());
  if (subject && versus && subject != versus) return ClassContrast{*subject, *versus};
  return InvalidArgumentError("the contrast is of ", QuoteText(contrast.class_name()), " versus ",
                              QuoteText(contrast.versus()), ". Name two different classes of ",
                              QuoteTexts(model.classes()), ", or none.");
}

absl::Status ExplainRows(const RowScorer& scorer, std::optional<ClassContrast> contrast,
                         const Progress& progress,
                         absl::FunctionRef<void(const Explanations&)> consume) {
  const FeatureLayout& layout = scorer.model().layout();
  EncodedRows empty_row(layout, 1);
  for (const FeatureLayout::Feature& feature : layout.features) empty_row.MarkMissing(feature);
  const Columns<double> base_scores =
      scorer.model().ComputeLogScores(empty_row.block(0), scorer.priors());
  return ForEachBlock(scorer.row_count(), kSmallBlockRows, progress,
                      [&](size_t first_row, size_t row_count) {
                        consume(ExplainBlock(scorer, contrast, base_scores, first_row, row_count));
                      });
}

}  // namespace minrisk
