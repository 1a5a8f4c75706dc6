// Selects the configuration with the best cross-validation result.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/training/candidate_trainer.h"
#include "core/training/policy_loss_evaluator.h"

namespace minrisk {

struct SelectionOptions {
  // As for CandidateTrainer::CreateTrainer.
  const v1::Model& metadata;
  const v1::TrainOptions& options;
  // Families are compared by policy loss if this is not null, and otherwise by log loss.
  const PolicyLossEvaluator* loss_evaluator = nullptr;
};

struct SelectionResult {
  CandidateConfig config;
  std::unique_ptr<CandidateTrainer> trainer;
  // Absent unless training cross-validates, and has enough rows to.
  std::optional<CrossValidationResult> cv_result;
  // The best result of each family, the selected family first.
  std::vector<v1::Contender> contenders;
  // The candidates that could not be evaluated, with the causes.
  std::vector<std::string> warnings;
};

// Within a family, selects the configuration with minimum log loss, or the simpler one in a near
// tie.
absl::StatusOr<SelectionResult> SelectBestCandidate(std::span<const Family* const> families,
                                                    TrainingSet sample,
                                                    const SelectionOptions& selection,
                                                    const Progress& progress);

}  // namespace minrisk
