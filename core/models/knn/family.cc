// Nearest neighbours: the k nearest training rows vote. By default k is chosen by leave-one-out.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/base/parallel.h"
#include "core/base/status_macros.h"
#include "core/models/families.h"
#include "core/models/knn/neighbor_index.h"
#include "core/models/leave_one_out.h"
#include "core/models/parzen/stored_rows.h"

namespace minrisk {
namespace {

// The largest candidate k equals the weight of this many stored rows.
constexpr double kMaxNeighborRows = 500;

double GetSmoothing(const FitInput& input) {
  const v1::Settings& settings = input.options.settings();
  return settings.has_smoothing() || input.options.textbook() ? settings.smoothing()
                                                              : input.sample.GetUnitWeight();
}

// Returns the candidates for k: 1, 2, 3, 4, 6, 8, 11, ... rows, up to a quarter of `sample`.
std::vector<double> MakeKGrid(const TrainingSet& sample) {
  const double max_k =
      sample.total_weight() * std::min(0.25, kMaxNeighborRows / static_cast<double>(sample.size()));
  std::vector<double> grid = {sample.GetUnitWeight()};
  for (double rows = 2; rows * grid[0] <= max_k;) {
    grid.push_back(rows * grid[0]);
    rows = std::round(rows * 1.4);
  }
  return grid;
}

absl::StatusOr<v1::Curve> ChooseK(const FitInput& input, const Progress& progress) {
  const TrainingSet& sample = input.sample;
  const NeighborIndex index(sample, sample.layout, input.options.settings().distance());
  const LeaveOneOutSet left_out(sample, input.options.settings().seed());
  const std::vector<double> grid = MakeKGrid(sample);
  const double smoothing = GetSmoothing(input);

  constexpr size_t kStep = NeighborIndex::kMaxQueries;
  Columns<double> losses(grid.size(), left_out.rows.size());
  const size_t steps = RoundUp(losses.rows(), kStep) / kStep;
  RETURN_IF_ERROR(ParallelFor(steps, [&](size_t step) {
    RETURN_IF_ERROR(progress.MakeStep(step, steps).ReportFraction(0));
    size_t i = step * kStep;
    const size_t count = std::min(kStep, losses.rows() - i);
    for (const auto& neighbors :
         index.FindNeighbors(left_out.rows.rows.all(), i, count, grid.back(), left_out.excluded)) {
      const int32_t label = left_out.rows.labels[i];
      for (size_t grid_index = 0; grid_index < grid.size(); ++grid_index) {
        double label_weight = smoothing * input.metadata.priors(label);
        double total_weight = smoothing;
        index.ForEachVote(neighbors, grid[grid_index], [&](size_t point, double weight) {
          total_weight += weight;
          if (sample.labels[point] == label) label_weight += weight;
        });
        losses[grid_index][i] =
            left_out.ComputeRowLoss(i, total_weight > 0 ? label_weight / total_weight : 0);
      }
      ++i;
    }
    return absl::OkStatus();
  }));

  v1::Curve curve;
  curve.set_name("k");
  for (size_t grid_index = 0; grid_index < grid.size(); ++grid_index) {
    curve.add_x(grid[grid_index]);
    curve.add_y(std::accumulate(losses[grid_index], losses[grid_index] + losses.rows(), 0.0));
  }
  ChooseMinLossPoint(curve);
  return curve;
}

absl::StatusOr<FitPlan> PlanKnn(const FitInput& input, const Progress& progress) {
  RETURN_IF_ERROR(CheckStorable(input.sample.rows));
  const v1::Settings& settings = input.options.settings();
  // Without labels there is no loss to minimize, so k defaults to sqrt(n).
  const double unit = input.sample.GetUnitWeight();
  double k = settings.has_k() ? settings.k()
                              : unit * std::ceil(std::sqrt(input.sample.total_weight() / unit));
  std::optional<v1::Curve> curve;
  if (!settings.has_k() && input.sample.class_count > 1) {
    ASSIGN_OR_RETURN(curve, ChooseK(input, progress));
    k = curve->chosen();
  }
  FitPlan plan;
  plan.summary_messages.push_back(absl::StrFormat("Neighbours that vote: %.6g.", k));
  plan.fit = [=](const TrainingSet& sample, const Progress& step, v1::Model& model) {
    if (curve) *model.mutable_training()->mutable_leave_one_out() = *curve;
    v1::Neighbours& serialized = *model.mutable_neighbours();
    *serialized.mutable_rows() = SerializeRows(sample);
    serialized.mutable_labels()->Add(sample.labels.begin(), sample.labels.end());
    // In a fold, k is scaled by the fold's fraction of the total weight.
    const double fraction = sample.total_weight() / input.sample.total_weight();
    serialized.set_k(fraction * k);
    serialized.set_distance(input.options.settings().distance());
    serialized.set_smoothing(fraction * GetSmoothing(input));
    return step.ReportFraction(1);
  };
  return plan;
}

}  // namespace

Family MakeKnnFamily() {
  return {.name = "knn",
          .settings = {"distance", "k", "smoothing"},
          .make_plan = PlanKnn,
          .stores_rows = true};
}

}  // namespace minrisk
