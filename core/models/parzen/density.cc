#include "core/models/parzen/density.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/base/checks.h"
#include "core/base/errors.h"
#include "core/base/normal.h"
#include "core/base/spans.h"
#include "core/base/status_macros.h"
#include "core/models/parzen/stored_rows.h"

namespace minrisk {

absl::StatusOr<ParzenDensity> ParzenDensity::LoadFromProto(const v1::Parzen& serialized,
                                                           const FeatureLayout& layout) {
  const std::span<const double> widths = AsSpan(serialized.widths());
  RETURN_IF_ERROR(CheckPositive("widths", widths, layout.numeric_count));
  if (std::ranges::any_of(widths, [](double h) { return h < kMinKernelWidth || h > 1e100; })) {
    return InvalidArgumentError("widths must be from ", kMinKernelWidth, " to 1e100.");
  }
  const bool is_factor = serialized.mismatch() > 0 && serialized.mismatch() <= 1;
  if (!is_factor && !layout.level_counts.empty())
    return InvalidArgumentError("mismatch must be above 0 and at most 1.");
  if (!v1::Kernel_IsValid(serialized.kernel())) return InvalidArgumentError("kernel is unknown.");
  const absl::StatusOr<WeightedRows> rows = LoadRows(serialized.rows(), layout);
  RETURN_IF_ERROR(PrependLocation("rows", rows.status()));
  return ParzenDensity(*rows, layout, serialized);
}

ParzenDensity::ParzenDensity(const WeightedRows& rows, const FeatureLayout& layout,
                             const v1::Parzen& serialized)
    // The radial and product forms of a Gaussian kernel are identical.
    : radial_(serialized.radial() && layout.numeric_count > 0 &&
              KernelWindow(serialized.kernel(), 0).shape() != WindowShape::kGaussian),
      window_(serialized.kernel(), radial_ ? layout.numeric_count : 1),
      unit_(window_.shape() == WindowShape::kGaussian ? 1 / std::numbers::sqrt2 : 1),
      mismatch_(layout.level_counts.empty() ? 1 : serialized.mismatch()),
      point_sampler_(rows.weights) {
  std::vector<double> factors;
  for (const double width : serialized.widths()) factors.push_back(unit_ / width);
  points_ = PointSet(rows, layout, factors);

  log_weights_.assign(RoundUp(rows.size(), kPointPadding),
                      -std::numeric_limits<double>::infinity());
  const double total = rows.total_weight();
  std::ranges::transform(rows.weights, log_weights_.begin(),
                         [&](double weight) { return std::log(weight / total); });

  for (const PointSet::NumberColumn& source : points_.numbers()) {
    NumberColumn& column = numbers_.emplace_back();
    column.log_peak =
        std::log(source.factor / unit_) + (radial_ ? 0 : window_.ComputeLogDensity(0, 1));
    column.missing_variance = source.variance + window_.ComputeVariance() * unit_ * unit_;
    column.min_missing_cost = column.log_peak + kHalfLogTwoPi +
                              std::log(column.missing_variance) / 2 - std::log(source.factor);
  }
  for (const std::vector<double>& fractions : points_.level_fractions()) {
    CategoryColumn& column = categories_.emplace_back();
    column.log_peak = -std::log(1 + static_cast<double>(fractions.size() - 1) * mismatch_);
    column.missing_level_sampler = WeightedSampler(fractions);
    for (const double fraction : fractions) {
      column.missing_costs.push_back(-std::log(fraction + (1 - fraction) * mismatch_));
    }
  }
}

void ParzenDensity::AddLogDensity(const RowBlock& rows, double* out) const {
  AddLogDensityExcluding(rows, {}, out);
}

void ParzenDensity::AddLogDensityExcluding(const RowBlock& rows, std::span<const size_t> excluded,
                                           double* out) const {
  const auto number_cost = [&](size_t j, double value) {
    return numbers_[j].min_missing_cost + value * value / (2 * numbers_[j].missing_variance);
  };
  const auto level_cost = [&](size_t j, int32_t level) {
    return categories_[j].missing_costs[level];
  };
  std::vector<QueryRow> queries;
  queries.reserve(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    queries.push_back(points_.MakeQuery(rows, i, number_cost, level_cost));
    if (!excluded.empty()) queries.back().excluded_point = excluded[i];
  }
  PointKernel kernel{window_.shape(), -std::log(mismatch_), nullptr};
  if (radial_) kernel.radial = std::bind_front(&KernelWindow::ComputeLogDensity, &window_);
  std::array<double, kBlockRows> log_sums;
  ComputeKernelLogSums(queries, kernel, log_weights_, log_sums.data());

  for (size_t i = 0; i < rows.size(); ++i) {
    out[i] += log_sums[i];
    for (size_t j = 0; j < numbers_.size(); ++j) {
      if (!std::isnan(rows.numbers[j][i])) out[i] += numbers_[j].log_peak;
    }
    for (size_t j = 0; j < categories_.size(); ++j) {
      if (rows.categories[j][i] != kUnknownLevel) out[i] += categories_[j].log_peak;
    }
  }
}

int32_t ParzenDensity::DrawLevel(size_t column, size_t point, Random& random) const {
  // The kernel weight is 1 for the point's level, and mismatch_ for every other level.
  const auto levels = static_cast<double>(points_.level_fractions()[column].size());
  if (random.DrawUniform() * (1 + (levels - 1) * mismatch_) < levels * mismatch_) {
    return static_cast<int32_t>(random.DrawUniform() * levels);
  }
  const double source = points_.level(column, point);
  if (std::isnan(source))
    return static_cast<int32_t>(categories_[column].missing_level_sampler.DrawIndex(random));
  return static_cast<int32_t>(source);
}

void ParzenDensity::DrawRow(Random& random, DrawnRow& row) const {
  const size_t point = point_sampler_.DrawIndex(random);
  row.numbers.resize(numbers_.size());
  for (size_t j = 0; j < numbers_.size(); j += window_.dimensions()) {
    window_.DrawOffset(random, std::span(row.numbers).subspan(j, window_.dimensions()));
  }
  for (size_t j = 0; j < numbers_.size(); ++j) {
    const double source = points_.number(j, point);
    const double scaled = std::isnan(source)
                              ? std::sqrt(numbers_[j].missing_variance) * random.DrawNormal()
                              : source + unit_ * row.numbers[j];
    row.numbers[j] = points_.numbers()[j].center + scaled / points_.numbers()[j].factor;
  }
  for (size_t j = 0; j < categories_.size(); ++j) row.levels.push_back(DrawLevel(j, point, random));
}

}  // namespace minrisk
