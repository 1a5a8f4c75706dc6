// The ParzenDensity classifier: a kernel on every training row. By default all classes share one
// width, chosen to minimize the leave-one-out log loss.

#include "core/models/parzen/density.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/base/parallel.h"
#include "core/base/status_macros.h"
#include "core/kernels/softmax.h"
#include "core/models/families.h"
#include "core/models/generative/scorer.h"
#include "core/models/leave_one_out.h"
#include "core/models/parzen/bandwidths.h"
#include "core/models/parzen/stored_rows.h"

namespace minrisk {
namespace {

constexpr double kShrinkage = 2;
constexpr std::array kMismatches = {0.005, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9};
constexpr double kInitialMismatch = 0.35;

// The hyperparameters that leave-one-out cross-validation selects.
struct KernelParameters {
  double width = 1;
  double mismatch = 1;
};

v1::Parzen MakeClassKernel(const WeightedRows& rows, const FitInput& input,
                           const MixturePrior& prior, KernelParameters parameters) {
  const v1::Settings& settings = input.options.settings();
  v1::Parzen kernel = MakeKernel(rows, input.sample.layout, prior, settings, settings.width_rule(),
                                 parameters.width);
  kernel.set_mismatch(parameters.mismatch);
  return kernel;
}

class KernelSearch {
 public:
  KernelSearch(const FitInput& input, const MixturePrior& prior)
      : input_(input), prior_(prior), left_out_(input.sample, input.options.settings().seed()) {
    const TrainingSet& sample = input.sample;
    for (size_t c = 0; c < sample.class_count; ++c) {
      classes_.push_back(
          MakeKernelCenters(sample.GatherClassRows(c), sample.layout, input.options));
    }
    std::vector<size_t> seen(sample.class_count);
    std::vector<size_t> point_of(sample.size());
    for (size_t row = 0; row < sample.size(); ++row) point_of[row] = seen[sample.labels[row]]++;
    // A group has at most one row of each class.
    excluded_.assign(sample.class_count,
                     std::vector<size_t>(left_out_.rows.size(), QueryRow::kNoPoint));
    for (size_t i = 0; i < left_out_.rows.size(); ++i) {
      for (size_t row = left_out_.excluded[i].begin; row < left_out_.excluded[i].end; ++row) {
        excluded_[sample.labels[row]][i] = point_of[row];
      }
    }
  }

  // Evaluates each value of `grid` for `parameters.*member`, and sets that to the best.
  absl::StatusOr<v1::Curve> SearchGrid(std::span<const double> grid,
                                       double KernelParameters::* member, const Progress& progress,
                                       KernelParameters& parameters) const {
    v1::Curve curve;
    for (size_t grid_index = 0; grid_index < grid.size(); ++grid_index) {
      parameters.*member = grid[grid_index];
      ASSIGN_OR_RETURN(const double loss,
                       ComputeLoss(parameters, progress.MakeStep(grid_index, grid.size())));
      curve.add_x(grid[grid_index]);
      curve.add_y(loss);
    }
    ChooseMinLossPoint(curve);
    parameters.*member = curve.chosen();
    return curve;
  }

 private:
  absl::StatusOr<double> ComputeLoss(KernelParameters parameters, const Progress& progress) const {
    std::vector<ParzenDensity> densities;
    densities.reserve(classes_.size());
    for (const WeightedRows& rows : classes_) {
      densities.emplace_back(rows, input_.sample.layout,
                             MakeClassKernel(rows, input_, prior_, parameters));
    }
    std::vector<double> losses(left_out_.rows.rows.block_count());
    RETURN_IF_ERROR(ParallelFor(losses.size(), [&](size_t block) {
      RETURN_IF_ERROR(progress.ReportFraction(0));
      losses[block] = ComputeBlockLoss(densities, left_out_.rows.rows.block(block));
      return absl::OkStatus();
    }));
    return std::accumulate(losses.begin(), losses.end(), 0.0);
  }

  double ComputeBlockLoss(std::span<const ParzenDensity> densities, const RowBlock& rows) const {
    Columns<double> scores(densities.size(), rows.size());
    for (size_t c = 0; c < densities.size(); ++c) {
      std::fill_n(scores[c], rows.size(), std::log(classes_[c].total_weight() / left_out_.total));
      densities[c].AddLogDensityExcluding(rows, std::span(excluded_[c]).subspan(rows.first),
                                          scores[c]);
    }
    std::array<double, kBlockRows> log_evidence;
    ApplySoftmax(scores.view(), log_evidence.data());
    double loss = 0;
    for (size_t i = 0, row = rows.first; i < rows.size(); ++i, ++row) {
      // Without labels, the loss is the negative log-likelihood of the density.
      loss += densities.size() == 1
                  ? -left_out_.rows.weights[row] / left_out_.total * log_evidence[i]
                  : left_out_.ComputeRowLoss(row, scores[left_out_.rows.labels[row]][i]);
    }
    return loss;
  }

  const FitInput& input_;
  const MixturePrior& prior_;
  LeaveOneOutSet left_out_;
  std::vector<WeightedRows> classes_;
  std::vector<std::vector<size_t>> excluded_;  // Per class and left-out row.
};

// Widths in steps of sqrt(2) around Scott's rule.
std::vector<double> MakeWidthGrid(const TrainingSet& sample, const v1::Settings& settings) {
  const auto columns = static_cast<double>(sample.layout.numeric_count);
  double variance = 0;
  for (size_t j = 0; j < sample.layout.numeric_count; ++j) {
    variance += ComputeMoments(sample.rows.numbers[j], sample.weights).variance / columns;
  }
  const double rule = std::sqrt(variance) / ComputeKernelStddev(settings, sample.layout) *
                      std::pow(static_cast<double>(sample.size()), -1 / (columns + 4));
  std::vector<double> grid;
  for (int step = -6; step <= 5; ++step)
    grid.push_back(std::max(kMinKernelWidth, rule * std::exp2(step / 2.0)));
  return grid;
}

// Selects the `parameters` that the settings omit. Returns the width's loss curve, if searched.
absl::StatusOr<std::optional<v1::Curve>> ChooseKernelParameters(const FitInput& input,
                                                                const MixturePrior& prior,
                                                                const Progress& progress,
                                                                KernelParameters& parameters) {
  const v1::Settings& settings = input.options.settings();
  const FeatureLayout& layout = input.sample.layout;
  const bool width_is_unset =
      settings.width_rule() == v1::WIDTH_RULE_LEAVE_ONE_OUT ||
      (settings.width_rule() == v1::WIDTH_RULE_UNSPECIFIED && !settings.has_width());
  const bool choose_width = width_is_unset && layout.numeric_count > settings.widths().size();
  const bool choose_mismatch = !settings.has_mismatch() && !layout.level_counts.empty();
  if (!choose_width && !choose_mismatch) return std::nullopt;

  const KernelSearch search(input, prior);
  const std::vector<double> widths =
      choose_width ? MakeWidthGrid(input.sample, settings) : std::vector<double>();
  if (choose_mismatch) {
    if (choose_width) {
      std::vector<double> coarse;
      for (size_t grid_index = 1; grid_index < widths.size(); grid_index += 2)
        coarse.push_back(widths[grid_index]);
      RETURN_IF_ERROR(search
                          .SearchGrid(coarse, &KernelParameters::width,
                                      progress.MakeSubrange(0, 0.2), parameters)
                          .status());
    }
    RETURN_IF_ERROR(search
                        .SearchGrid(kMismatches, &KernelParameters::mismatch,
                                    progress.MakeSubrange(0.2, 0.5), parameters)
                        .status());
  }
  if (!choose_width) return std::nullopt;
  ASSIGN_OR_RETURN(v1::Curve curve, search.SearchGrid(widths, &KernelParameters::width,
                                                      progress.MakeSubrange(0.5, 1), parameters));
  curve.set_name("width");
  return curve;
}

absl::StatusOr<FitPlan> PlanParzen(const FitInput& input, const Progress& progress) {
  const v1::Settings& settings = input.options.settings();
  RETURN_IF_ERROR(CheckStorable(input.sample.rows));
  RETURN_IF_ERROR(CheckNamedWidths(settings, input.sample.layout));
  const MixturePrior prior = MakeMixturePrior(input.sample, input.options, kShrinkage);
  KernelParameters parameters{settings.has_width() ? settings.width() : 1,
                              settings.has_mismatch() ? settings.mismatch() : kInitialMismatch};
  ASSIGN_OR_RETURN(const std::optional<v1::Curve> curve,
                   ChooseKernelParameters(input, prior, progress, parameters));

  FitPlan plan;
  if (curve)
    plan.summary_messages.push_back(
        absl::StrFormat("The kernel's width is %.4g.", parameters.width));
  if (!input.sample.layout.level_counts.empty()) {
    plan.summary_messages.push_back(
        absl::StrFormat("The mismatch factor is %.4g.", parameters.mismatch));
  }
  plan.fit = [=](const TrainingSet& sample, const Progress& step, v1::Model& model) {
    if (curve) *model.mutable_training()->mutable_leave_one_out() = *curve;
    const auto store_rows = [&](const WeightedRows& rows, size_t /*label*/, const Progress&) {
      v1::Density density;
      v1::Parzen& parzen = *density.mutable_parzen() =
          MakeClassKernel(rows, input, prior, parameters);
      *parzen.mutable_rows() = SerializeRows(MakeKernelCenters(rows, sample.layout, input.options));
      return density;
    };
    return FitGenerativeModel(sample, store_rows, step, model);
  };
  return plan;
}

}  // namespace

Family MakeParzenFamily() {
  return {.name = "parzen",
          .settings = {"kernel", "mismatch", "radial", "width", "width_rule", "widths"},
          .make_plan = PlanParzen,
          .stores_rows = true};
}

}  // namespace minrisk
