// Times training, or one stage of it, with no network. Messages are binary protobuf files.
// Prints the minimum CPU time and the minimum elapsed time of a few runs, in seconds.

#include <tbb/global_control.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <iostream>
#include <limits>
#include <map>
#include <string>

#include "bench/harness.h"
#include "core/analysis/evaluate.h"
#include "core/frame/frame_builder.h"
#include "core/models/gaussian/em.h"
#include "core/models/model.h"
#include "core/training/candidate_trainer.h"
#include "core/training/train.h"
#include "core/wire/frames.h"
#include "server/base/allocator.h"

namespace minrisk::bench {
namespace {

struct BenchmarkJob {
  Frame table;
  v1::TrainOptions options;
  std::string model_path;  // The output file, or the input to start from.
};

// Prints the times of `workload`, run on a fresh copy of `input` each time. Returns its result.
auto TimeRuns(const auto& input, const auto& workload) {
  constexpr int kMaxRuns = 5;
  constexpr double kTimeBudgetSeconds = 1;
  using Clock = std::chrono::steady_clock;
  double cpu = std::numeric_limits<double>::infinity();
  double elapsed = cpu;
  for (int runs = 1;; ++runs) {
    auto copy = input;
    const std::clock_t cpu_start = std::clock();
    const Clock::time_point start = Clock::now();
    auto result = GetValueOrExit(workload(std::move(copy)));
    cpu = std::min(cpu, static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC);
    elapsed = std::min(elapsed, std::chrono::duration<double>(Clock::now() - start).count());
    if (runs < kMaxRuns && runs * cpu < kTimeBudgetSeconds) continue;
    std::cout << cpu << ' ' << elapsed << '\n';
    return result;
  }
}

TrainingTable ReadRows(const BenchmarkJob& job) {
  return GetValueOrExit(
      ReadTrainingTable(job.table, GetValueOrExit(ReadWeights(job.table, "")), job.options, {}));
}

// Times end-to-end training, from the uploaded table to the complete model.
void TimeTrain(const BenchmarkJob& job) {
  WriteMessage(
      TimeRuns(job.table, [&](Frame table) { return TrainModel(std::move(table), job.options); }),
      job.model_path);
}

// Times only parameter fitting on canonical rows, for the model that TimeTrain wrote.
void TimeEstimator(const BenchmarkJob& job) {
  auto metadata = ReadMessage<v1::Model>(job.model_path);
  metadata.clear_generative();
  const CandidateConfig config{.family = GetValueOrExit(FindFamily(job.options.family())),
                               .overrides = {}};
  const auto trainer = GetValueOrExit(CandidateTrainer::CreateTrainer(
      config, ReadRows(job).training_set, metadata, job.options, {}));
  WriteMessage(TimeRuns(0, [&](int) { return trainer->FitModel({}); }), job.model_path);
}

// Times evaluating the model that TimeTrain wrote on every row.
void TimeEvaluate(const BenchmarkJob& job) {
  const auto model = GetValueOrExit(Model::Load(ReadMessage<v1::Model>(job.model_path)));
  const EvaluationCandidate candidate{"model", model.get()};
  TimeRuns(0, [&](int) { return EvaluateModels(job.table, {&candidate, 1}, nullptr, {}, {}); });
}

// Times exactly max_iterations of plain EM, starting from the v1::Mixture in `job.model_path`.
void TimeEm(const BenchmarkJob& job) {
  const TrainingSet training_set = ReadRows(job).training_set;
  const v1::Settings& settings = job.options.settings();
  const MixturePrior prior = MakeMixturePrior(training_set, job.options, 0);
  const MixtureProblem problem(training_set, training_set.layout, prior,
                               {.covariance = settings.covariance(),
                                .max_iterations = settings.max_iterations(),
                                .tolerance = std::numeric_limits<double>::lowest()});
  const auto run = [&](v1::Mixture start) { return RunEm(problem, std::move(start), {}); };
  WriteMessage(TimeRuns(ReadMessage<v1::Mixture>(job.model_path), run).mixture, job.model_path);
}

}  // namespace
}  // namespace minrisk::bench

int main(int argc, char** argv) {
  namespace bench = minrisk::bench;
  const std::map<std::string, void (*)(const bench::BenchmarkJob&)> benchmarks = {
      {"Train", bench::TimeTrain},
      {"Estimator", bench::TimeEstimator},
      {"Evaluate", bench::TimeEvaluate},
      {"Em", bench::TimeEm}};
  if (argc != 6 || !benchmarks.contains(argv[1])) {
    bench::ExitWithError(
        "Usage: time-train Train|Estimator|Evaluate|Em THREADS TABLE OPTIONS MODEL");
  }
  minrisk::server::SetMallocThresholds();
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism,
                                    std::stoi(argv[2]));
  minrisk::FrameBuilder builder;
  bench::CheckStatus(builder.AppendRows(
      bench::GetValueOrExit(minrisk::MakeFrame(bench::ReadMessage<minrisk::v1::Table>(argv[3])))));
  const bench::BenchmarkJob job{std::move(builder).BuildFrame(),
                                bench::ReadMessage<minrisk::v1::TrainOptions>(argv[4]), argv[5]};
  benchmarks.at(argv[1])(job);
}
