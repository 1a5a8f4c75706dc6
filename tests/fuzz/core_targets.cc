// Fuzz targets for the core's inputs: models, policies, rows to score and training tables.

#include <atomic>
#include <cmath>

#include "core/frame/frame_builder.h"
#include "core/policy/action_ranges.h"
#include "core/training/train.h"
#include "core/wire/frames.h"
#include "tests/core/support.h"
#include "tests/fuzz/invariants.h"
#include "tests/fuzz/seeds.h"
#include "tests/fuzz/target.h"

namespace minrisk::fuzz {
namespace {

bool CheckModel(const v1::Model& serialized) {
  const auto model = Model::Load(serialized);
  if (!IsAccepted(model.status())) return false;
  CheckEveryCall(**model);
  return true;
}

FuzzTarget MakeModelTarget() {
  FuzzTarget target;
  for (const v1::Model& model : MakeSeedModels()) target.AddSeed(CheckModel, model);
  return target;
}

// Checks that the action ranges of each class pair cover 0 to 1 contiguously.
void CheckRanges(const Policy& policy) {
  double previous_high = 1;
  for (const v1::ActionRange& range : ComputeActionRanges(policy)) {
    RequireInvariant(range.low() == (previous_high == 1 ? 0 : previous_high),
                     "action ranges are contiguous");
    RequireInvariant(range.low() < range.high() && range.high() <= 1,
                     "a range has low < high <= 1");
    previous_high = range.high();
  }
  RequireInvariant(previous_high == 1, "the last range ends at 1");
}

v1::DecideBatchRequest MakeBatchRequest(const Model& model) {
  v1::DecideBatchRequest request;
  *request.mutable_rows() = MakeRowsForModel(model);
  request.set_with_reasons(true);
  return request;
}

v1::DecideRequest MakeSingleRowRequest(const Model& model) {
  v1::DecideRequest request;
  *request.mutable_row() = ExtractFirstRow(MakeRowsForModel(model));
  request.set_with_reasons(true);
  if (model.novelty_model()) request.add_unfetched("bureau");
  return request;
}

std::vector<std::shared_ptr<const Model>> LoadSeedClassifiers() {
  std::vector<std::shared_ptr<const Model>> models;
  for (const v1::Model& serialized : MakeSeedModels()) {
    if (serialized.classes_size() > 1) models.push_back(UnwrapResult(Model::Load(serialized)));
  }
  return models;
}

FuzzTarget MakePolicyTarget() {
  FuzzTarget target;
  for (const auto& model : LoadSeedClassifiers()) {
    const auto check = [model, batch = MakeBatchRequest(*model),
                        single = MakeSingleRowRequest(*model)](const v1::Policy& serialized) {
      const absl::StatusOr<Policy> policy = Policy::Load(serialized);
      if (!IsAccepted(policy.status())) return false;
      CheckRanges(*policy);
      CheckDecision(*model, *policy, single);
      return CheckDecisions(*model, *policy, batch);
    };
    v1::Policy base_policy = MakePolicyForModel(*model);
    target.AddSeed(check, base_policy);
    for (auto& [name, loss] : *base_policy.mutable_actions(0)->mutable_loss()) {
      if (loss.has_struct_value()) loss.set_number_value(500);
    }
    target.AddSeed(check, base_policy);
    v1::Policy weighted;
    for (const std::string& name : model->classes()) (*weighted.mutable_class_weights())[name] = 2;
    target.AddSeed(check, weighted);
  }
  return target;
}

bool CheckTypeInference(const v1::Table& first, const v1::Table& second,
                        const v1::TrainOptions& options) {
  FrameBuilder builder;
  const auto append = [&](const v1::Table& chunk) {
    const absl::StatusOr<Frame> frame = MakeFrame(chunk);
    return IsAccepted(frame.status()) && IsAccepted(builder.AppendRows(*frame));
  };
  if (!IsAccepted(CheckTrainOptions(options)) || !append(first)) return false;
  append(second);
  const Frame table = std::move(builder).BuildFrame();
  const absl::StatusOr<RowSelection> selection = ReadWeights(table, options.weight());
  if (!IsAccepted(selection.status())) return false;
  const absl::StatusOr<TrainingTable> training_table =
      ReadTrainingTable(table, *selection, options, {});
  if (!IsAccepted(training_table.status())) return false;
  for (const v1::Feature& feature : training_table->features) RequireSerializable(feature);
  return true;
}

// Appends columns that exercise type inference: dates, identifiers, weights and equivalent levels.
StringTable AppendEdgeCaseColumns(StringTable dataset) {
  dataset[0].insert(dataset[0].end(), {"opened", "id", "w", "grade"});
  for (int i = 1; i < std::ssize(dataset); ++i) {
    dataset[i].insert(dataset[i].end(),
                      {absl::StrCat("2024-0", i % 9 + 1, "-1", i % 10), absl::StrCat(1000 + i),
                       absl::StrCat(i % 3 + 1), std::array{"1", "1.0", "A", " a", "NA"}[i % 5]});
  }
  return dataset;
}

FuzzTarget MakeRowsTarget() {
  FuzzTarget target;
  for (const auto& model : LoadSeedClassifiers()) {
    const Policy policy = UnwrapResult(Policy::Load(MakePolicyForModel(*model)));
    v1::DecideRequest single = MakeSingleRowRequest(*model);
    for (const std::string& name : model->classes()) {
      (*single.mutable_priors())[name] = 1.0 / static_cast<double>(model->classes().size());
    }
    target.AddSeed([=](const auto& request) { return CheckDecision(*model, policy, request); },
                   single);
    target.AddSeed(
        [=](const v1::DecideBatchRequest& request) {
          CheckExplanations(*model, request.rows());
          CheckDensities(*model, request.rows());
          return CheckDecisions(*model, policy, request);
        },
        MakeBatchRequest(*model));
  }
  const v1::Table rows = ToTable(AppendEdgeCaseColumns(MakeSeedRows(24)));
  for (v1::TrainOptions options : MakeSeedOptions()) {
    if (options.family() != "naive_bayes" && options.family() != "scorecard") continue;
    options.set_weight("w");
    target.AddSeed(CheckTypeInference, rows, ToTable(AppendEdgeCaseColumns(MakeSeedRows(2))),
                   options);
  }
  return target;
}

bool CheckTraining(const v1::Table& rows, const v1::TrainOptions& options) {
  if (!IsAccepted(CountRows(rows).status())) return false;
  const Frame table = BuildFrame(rows);
  // Valid settings can require hours of training, so limit the number of progress reports.
  std::atomic<int> report_count = 0;
  const Progress::ProgressListener limiting_listener = [&](double fraction_done,
                                                           absl::string_view /*stage*/) {
    RequireInvariant(std::isfinite(fraction_done), "progress is finite");
    return ++report_count < 5000 ? absl::OkStatus()
                                 : absl::ResourceExhaustedError("too many reports");
  };
  const absl::StatusOr<v1::Model> serialized =
      TrainModel(table, options, Progress(limiting_listener));
  if (!IsAccepted(serialized.status())) return false;
  RequireSerializable(*serialized);
  CheckEveryCall(*UnwrapResult(Model::Load(*serialized)));
  return true;
}

FuzzTarget MakeTrainingTarget() {
  FuzzTarget target;
  for (const v1::TrainOptions& options : MakeSeedOptions()) {
    target.AddSeed(CheckTraining, ToTable(MakeSeedRows(24)), options);
  }
  return target;
}

const TargetRegistration kModel("model", MakeModelTarget);
const TargetRegistration kPolicy("policy", MakePolicyTarget);
const TargetRegistration kRows("rows", MakeRowsTarget);
const TargetRegistration kTraining("training", MakeTrainingTarget);

}  // namespace
}  // namespace minrisk::fuzz
