#include "core/pipeline/row_scorer.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "core/base/parallel.h"
#include "core/base/status_macros.h"
#include "core/models/novelty_model.h"
#include "core/models/scorer.h"
#include "core/schema/encoder.h"
#include "minrisk/v1/inference.pb.h"

namespace minrisk {

absl::StatusOr<std::vector<double>> ReadPriors(const NumbersByName& priors_by_class,
                                               std::span<const std::string> classes) {
  std::vector<double> priors;
  if (priors_by_class.empty()) return priors;
  for (const std::string& name : classes) {
    const auto found = priors_by_class.find(name);
    if (found == priors_by_class.end() || priors_by_class.size() != classes.size()) {
      return InvalidArgumentError(
          "priors must name exactly the model's classes: ", QuoteTexts(classes), ".");
    }
    if (!std::isnormal(found->second) || found->second < 0) {
      return InvalidArgumentError("the prior of ", QuoteText(name), " is ", found->second,
                                  ". Specify a probability above 0.");
    }
    priors.push_back(found->second);
  }
  // The tolerance accepts rounded values, such as 0.333 for each of three classes.
  const double sum = std::accumulate(priors.begin(), priors.end(), 0.0);
  if (std::abs(sum - 1) > 0.011)
    return InvalidArgumentError("priors sum to ", sum, ", and must sum to 1.");
  for (double& prior : priors) prior /= sum;
  return priors;
}

RowScorer::RowScorer(const Model& model, const Frame& frame, std::vector<double> priors,
                     std::vector<size_t> unfetched_features, CellErrorCollector& errors)
    : model_(&model),
      row_count_(frame.row_count()),
      priors_(std::move(priors)),
      unfetched_features_(std::move(unfetched_features)),
      fields_(model.encoder().ReadFields(frame, unfetched_features_, errors)) {}

absl::StatusOr<RowScorer> RowScorer::BindFrame(const Model& model, const Frame& frame,
                                               const NumbersByName& priors_by_class) {
  ASSIGN_OR_RETURN(std::vector<double> priors, ReadPriors(priors_by_class, model.classes()));
  CellErrorCollector errors;
  RowScorer scorer(model, frame, std::move(priors), {}, errors);
  RETURN_IF_ERROR(errors.status());
  return scorer;
}

Predictions RowScorer::EncodeBlock(size_t first_row, size_t row_count) const {
  Predictions predictions;
  predictions.first_row = first_row;
  predictions.flags.resize(row_count);
  const std::span<uint32_t> flags = predictions.flags;
  predictions.encoded_rows = model_->encoder().EncodeRows(fields_, first_row, flags);
  if (const NoveltyModel* population = model_->novelty_model()) {
    predictions.novelty = population->ComputeNovelty(predictions.encoded_rows.block(0));
    for (size_t i = 0; i < row_count; ++i) {
      if (predictions.novelty[0][i] > 1) flags[i] |= v1::FLAG_NOVEL;
    }
  }
  return predictions;
}

Predictions RowScorer::ScoreBlock(size_t first_row, size_t row_count) const {
  Predictions predictions = EncodeBlock(first_row, row_count);
  const EncodedRows& rows = predictions.encoded_rows;
  predictions.posteriors = model_->ComputePosteriors(rows.block(0), priors_, predictions.flags);
  // A density marginalizes unfetched features out. Other families give them their mean score, and
  // the posterior of a mean score is not the mean posterior: it understates a small risk.
  if (unfetched_features_.empty() || !model_->scorer().densities().empty()) return predictions;
  const Columns<double> memberships = model_->novelty_model()->ComputeMemberships(rows.block(0));
  for (size_t i = 0; i < row_count; ++i) {
    const Columns<double> draws =
        model_->ScoreCompletions(rows, i, memberships, unfetched_features_, priors_);
    for (size_t c = 0; c < draws.count(); ++c) {
      predictions.posteriors[c][i] =
          std::accumulate(draws[c], draws[c] + draws.rows(), 0.0) / NoveltyModel::kDrawCount;
    }
  }
  return predictions;
}

absl::Status RowScorer::ScoreRows(const Progress& progress,
                                  absl::FunctionRef<void(const Predictions&)> consume) const {
  return ForEachBlock(row_count_, kBlockRows, progress, [&](size_t first_row, size_t row_count) {
    consume(ScoreBlock(first_row, row_count));
  });
}

absl::Status ForEachBlock(size_t row_count, size_t block_rows, const Progress& progress,
                          absl::FunctionRef<void(size_t, size_t)> process) {
  return ParallelFor(RoundUp(row_count, block_rows) / block_rows, [&](size_t block) {
    const size_t first_row = block * block_rows;
    RETURN_IF_ERROR(
        progress.ReportFraction(static_cast<double>(first_row) / static_cast<double>(row_count)));
    process(first_row, std::min(block_rows, row_count - first_row));
    return absl::OkStatus();
  });
}

}  // namespace minrisk
